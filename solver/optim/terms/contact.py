"""Keep skin that bears on the ground from sinking, floating or sliding."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...runtime.device import constant_indices
from ..forward_kinematics import Bones, Skeleton
from ..merged_problems import joined_frames
from ..normal_equations import FrameEquations
from ..poses import POSE, TRANSLATION


@dataclass(frozen=True)
class ContactTerm:
    """The contact term, over R patches of skin such as heels, toes, hands and knees.

    cost = Σ_patches ‖W (p(θ) − target)‖²  ≈  Σ_patches ‖W (r + J δ)‖²

    p is the patch's centre of pressure, which moves over its skin as a foot rolls. The target is where p would be on
    the ground, not having slid. W has 1 / σ along the ground's normal and along its tangents.

    `ContactTargets` (stages/contact_targets.py) makes this term anew before each step δ, and says how r and W follow
    from the contacts. It gives the residual r = p − target directly, so no target is stored. The Jacobian J is p's in
    that frame alone: the drift that r holds from other frames is frozen within a step.
    """

    skeleton: Skeleton
    stride: int  # frames of the take from one of these T to the next
    places: Tensor  # (T, R, 3) metres: p
    carried: Tensor  # (T, R, K) the share of p's skin weight that each joint and its descendants have
    residuals: Tensor  # (T, R, 3) metres: p − target
    weights: Tensor  # (T, R, 3, 3) W, in one over metres

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        own_frames = frames // self.stride
        weights = self.weights[own_frames]
        patches: Tensor | slice = slice(None)
        if weights.is_cpu:  # asking a GPU which patches are free in all of these frames would take longer than they do
            patches = weights.flatten(2).any(dim=2).any(dim=0).nonzero()[:, 0]
            if not len(patches):
                return
        weights = weights[:, patches]
        places = self.places[own_frames][:, patches]
        carried = self.carried[own_frames][:, patches]
        residuals = self.residuals[own_frames][:, patches]
        weighted_residuals = (weights * residuals[:, :, None]).sum(dim=3).flatten(1)
        equations.add_residuals(weighted_residuals, {POSE: self._jacobian(bones, places, carried, weights)})

    def _jacobian(self, bones: Bones, places: Tensor, carried: Tensor, weights: Tensor) -> Tensor:
        """Return the (F, 3R, N) Jacobian of W p by the pose's N degrees of freedom.

        A rotation about the axis a through the pivot o moves p by a × (p − o), times the share of p that the joint
        carries. That is exact where one bone has all of p's skin weight. Along a row w of W, the move is

            w·(a × (p − o)) = a·(p × w) + (o × a)·w

        which is the dot product of the joint's screw (a, o × a) with the row's wrench (p × w, w). So one matrix
        product gives every axis's effect on every row.
        """
        skeleton = self.skeleton
        joints = constant_indices(skeleton.axis_joints, places)
        dofs = constant_indices(skeleton.axis_dofs, places)
        axes = bones.axes.permute(2, 0, 1)
        pivots = bones.transforms[joints, 3].permute(2, 0, 1)  # from the root, so p must be too
        screws = torch.cat([axes, torch.linalg.cross(pivots, axes)], dim=2)  # (F, D, 6)

        from_root = places - bones.poses.translations[:, None]
        moments = torch.linalg.cross(from_root[:, :, None].expand_as(weights), weights)
        wrenches = torch.cat([moments, weights], dim=3).flatten(1, 2)  # (F, 3R, 6)

        by_axis = (screws @ wrenches.mT).unflatten(2, (-1, 3))  # (F, D, R, 3)
        by_axis *= carried[:, :, joints].mT[..., None]

        transposed = by_axis.new_zeros(len(places), skeleton.dofs, 3 * places.shape[1])
        transposed.index_add_(1, dofs, by_axis.flatten(2))  # an angle's axes add up
        transposed[:, skeleton.layout.columns(TRANSLATION)] = weights.flatten(1, 2).mT  # it moves every point alike
        return transposed.mT

    @property
    def merge_key(self) -> Hashable:
        return ()

    def merged(self, parts: Sequence["ContactTerm"], frames: Sequence[Tensor]) -> "ContactTerm":
        """A take with fewer patches is padded with some that have no weight."""
        own_frames = [own // part.stride for part, own in zip(parts, frames)]
        names = [name for name, value in vars(self).items() if isinstance(value, Tensor)]
        joined: dict[str, Any] = {
            name: joined_frames([getattr(part, name) for part in parts], own_frames) for name in names
        }
        return replace(self, stride=1, **joined)
