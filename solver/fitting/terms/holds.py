"""Skin that touches the ground should neither sink, float nor slide."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..equations import FrameEquations
from ..kinematics import Bones, Skeleton


@dataclass(frozen=True)
class Holds:
    """R places, which may differ from frame to frame, as they are at the poses that are about to be improved."""

    skeleton: Skeleton
    stride: int  # frames of the take from one of these F to the next
    places: Tensor  # (F, R, 3) metres
    carried: Tensor  # (F, R, K) the share of each that a joint and its descendants carry
    misses: Tensor  # (F, R, 3) from the targets
    rows: Tensor  # (F, R, 3, 3) directions, divided by the metres that each may give

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        skeleton, own = self.skeleton, frames // self.stride
        rows = self.rows[own]
        if not len(used := rows.flatten(2).any(dim=2).any(dim=0).nonzero()[:, 0]):
            return
        rows, joints = rows[:, used], skeleton.index(skeleton.axis_joints)
        places = self.places[own][:, used] - bones.poses.translations[:, None]
        axes, pivots = bones.axes.permute(2, 0, 1), bones.transforms[joints, 3].permute(2, 0, 1)
        # A turn about an axis through a pivot moves a place along a row by axis·(place x row) + (pivot x axis)·row.
        screws = torch.cat([axes, torch.linalg.cross(pivots, axes)], dim=2)
        wrenches = torch.cat([torch.linalg.cross(places[:, :, None].expand_as(rows), rows), rows], dim=3)
        moves = (screws @ wrenches.flatten(1, 2).mT).unflatten(2, (-1, 3))
        moves *= self.carried[own][:, used][:, :, joints].mT[..., None]
        jacobian = moves.new_zeros(len(own), skeleton.freedoms, 3 * len(used))
        jacobian.index_add_(1, skeleton.index(skeleton.axis_freedoms), moves.flatten(2))
        jacobian[:, :3] = rows.flatten(1, 2).mT
        residuals = (rows * self.misses[own][:, used, None]).sum(dim=3).flatten(1)
        equations.add_rows(jacobian, residuals)
        equations.cost += residuals.square().sum(dim=1)
