"""Keep skin that bears on the ground from sinking, floating, sliding or twisting."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...runtime.device import constant_indices
from ..forward_kinematics import Bones, Skeleton, cross_rows
from ..merged_problems import joined_frames
from ..normal_equations import FrameEquations
from ..poses import POSE, TRANSLATION


@dataclass(frozen=True)
class ContactTerm:
    """The contact term: N constraints in each frame, on skin such as that of heels, toes, hands and knees.

    cost = Σ_constraints (r + f·δp + τ·δφ)²

    A step δ moves a centre of pressure p by δp, and turns its skin by δφ. A constraint resists the move along f or the
    turn about τ, as a force or a torque would. The length of either is its weight, 1 / σ.

    `ContactTargets` (stages/contact_targets.py) makes this term anew before each step, and says how the constraints
    follow from the contacts. It gives the residual r directly, so no target is stored. The Jacobian is that of one
    frame alone: the drift that r holds from other frames is frozen within a step.
    """

    skeleton: Skeleton
    stride: int  # frames of the take from one of these T to the next
    places: Tensor  # (T, N, 3) metres: p
    carried: Tensor  # (T, N, K) the share of p's skin weight that each joint and its descendants have
    forces: Tensor  # (T, N, 3) f, in one over metres
    torques: Tensor  # (T, N, 3) τ, in one over radians
    residuals: Tensor  # (T, N) r, in standard deviations

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        own = frames // self.stride
        jacobian = self._jacobian(bones, self.places[own], self.carried[own], self.forces[own], self.torques[own])
        equations.add_residuals(self.residuals[own], {POSE: jacobian})

    def _jacobian(self, bones: Bones, places: Tensor, carried: Tensor, forces: Tensor, torques: Tensor) -> Tensor:
        """Return the (F, N, dofs) Jacobian of the constraints by the pose.

        A rotation about the axis a through the pivot o moves p by a × (p − o) and turns it by a, each times the share
        of p that the joint carries. That is exact where one bone has all of p's skin weight. A constraint changes by

            f·(a × (p − o)) + τ·a = a·(p × f + τ) + (o × a)·f

        which is the dot product of the joint's screw (a, o × a) with the constraint's wrench (p × f + τ, f). So one
        matrix product gives every axis's effect on every constraint.
        """
        skeleton = self.skeleton
        joints = constant_indices(skeleton.axis_joints, places)
        pivots = bones.transforms[:, 3].index_select(0, joints)  # from the root, so p must be too
        screws = torch.cat([bones.axes, cross_rows(pivots, bones.axes)], dim=1)  # (D, 6, F)
        screws = screws.flatten(0, 1).T.contiguous().unflatten(1, (-1, 6))

        from_root = places - bones.poses.translations[:, None]
        wrenches = torch.cat([torch.linalg.cross(from_root, forces) + torques, forces], dim=2)  # (F, N, 6)
        by_axis = (wrenches @ screws.mT) * carried.gather(2, joints.expand(*carried.shape[:2], -1))  # (F, N, D)

        jacobian = by_axis @ skeleton.dofs_from_axes  # an angle's axes add up
        jacobian[..., skeleton.layout.columns(TRANSLATION)] = forces  # it moves every point alike
        return jacobian

    @property
    def merge_key(self) -> Hashable:
        return ()

    def merged(self, parts: Sequence["ContactTerm"], frames: Sequence[Tensor]) -> "ContactTerm":
        """A take with fewer constraints is padded with some that have no weight."""
        own_frames = [own // part.stride for part, own in zip(parts, frames)]
        names = [name for name, value in vars(self).items() if isinstance(value, Tensor)]
        joined: dict[str, Any] = {
            name: joined_frames([getattr(part, name) for part in parts], own_frames) for name in names
        }
        return replace(self, stride=1, **joined)
