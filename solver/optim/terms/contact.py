"""Skin that touches the ground should neither sink, float nor slide."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations


@dataclass(frozen=True)
class ContactTerm:
    """The contact term.

    cost = Σ ‖W (p(θ) − target)‖²

    p is one of R skin points, which may be other ones in each frame. W's rows are the ground's normal and tangents,
    each over its standard deviation, and W is zero for a point that is free. Contact detection makes the term anew
    before each step, so it holds the points and their residuals at the poses that the step starts from.
    """

    skeleton: Skeleton
    stride: int  # frames of the take from one of these F to the next
    places: Tensor  # (F, R, 3) metres
    carried: Tensor  # (F, R, K) the share of each that a joint and its descendants carry
    residuals: Tensor  # (F, R, 3) metres: p − target
    weights: Tensor  # (F, R, 3, 3) W, in one over metres

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        own_frames = frames // self.stride
        weights = self.weights[own_frames]
        active = weights.flatten(2).any(dim=2).any(dim=0).nonzero()[:, 0]
        if not len(active):
            return
        weights = weights[:, active]
        jacobian = self._jacobian(
            bones, self.places[own_frames][:, active], self.carried[own_frames][:, active], weights
        )
        residuals = (weights * self.residuals[own_frames][:, active, None]).sum(dim=3).flatten(1)
        equations.add_rows(jacobian, residuals)
        equations.cost += residuals.square().sum(dim=1)

    def _jacobian(self, bones: Bones, places: Tensor, carried: Tensor, weights: Tensor) -> Tensor:
        """Return the (F, N, 3R) derivatives of W p by the N degrees of freedom.

        A rotation about the axis a through the pivot o moves p along a row w of W by a·(p × w) + (o × a)·w. That is the
        product of the joint's screw (a, o × a) with the wrench (p × w, w), so one matrix product gives them all.
        """
        skeleton = self.skeleton
        joints = skeleton.index(skeleton.axis_joints)
        from_root = places - bones.poses.translations[:, None]
        axes = bones.axes.permute(2, 0, 1)
        pivots = bones.transforms[joints, 3].permute(2, 0, 1)
        screws = torch.cat([axes, torch.linalg.cross(pivots, axes)], dim=2)
        wrenches = torch.cat([torch.linalg.cross(from_root[:, :, None].expand_as(weights), weights), weights], dim=3)
        by_axis = (screws @ wrenches.flatten(1, 2).mT).unflatten(2, (-1, 3))
        by_axis *= carried[:, :, joints].mT[..., None]
        jacobian = by_axis.new_zeros(len(places), skeleton.dofs, 3 * places.shape[1])
        jacobian.index_add_(1, skeleton.index(skeleton.axis_dofs), by_axis.flatten(2))
        jacobian[:, :3] = weights.flatten(1, 2).mT  # the root's translation moves every point alike
        return jacobian
