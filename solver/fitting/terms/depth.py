"""The skin that faces a depth camera should lie on the surface that it measured."""

from dataclasses import dataclass

from torch import Tensor

from ..equations import FrameEquations, cauchy
from ..kinematics import Bones, SkinPoints

NOISE = 0.02  # metres: mostly clothes and the misfit of shape, which neighbouring points share
OUTLIER_DISTANCE, FURTHEST = 0.025, 0.1  # metres; beyond the second, the surface is something else's
FACING = 0.35  # the cosine from which skin faces the camera


@dataclass(frozen=True)
class Depths:
    points: SkinPoints
    normals: Tensor  # (N, 3) at rest
    maps: Tensor  # (T, H, W) metres along the camera's axis; zero where unknown
    projection: Tensor  # (3, 3) from the world's axes to the maps' pixels times depth
    origin: Tensor  # (3,)

    def rows(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(F, N) residuals, their (F, N, 3) derivatives by the points, and their (F, D, N) ones by the pose."""
        away = self.points.positions(bones) - self.origin
        normals, seen = (self.points.rest_jacobian(bones) @ self.normals[..., None])[..., 0], away @ self.projection.T
        x, y = (seen[..., :2] / seen[..., 2:].clamp(min=0.1)).floor().long().unbind(2)
        height, width = self.maps.shape[1:]
        measured = self.maps[frames[:, None], y.clamp(0, height - 1), x.clamp(0, width - 1)].to(away.dtype)
        along = (away * normals).sum(dim=2)
        usable = (x >= 0) & (x < width) & (y >= 0) & (y < height) & ((measured - seen[..., 2]).abs() < FURTHEST)
        misses = along * (1 - measured / seen[..., 2].clamp(min=0.1))
        scales = cauchy(misses**2, OUTLIER_DISTANCE)[1].sqrt() * (usable & (along < -FACING * away.norm(dim=2))) / NOISE
        by_pose = (self.points.pose_jacobian(bones, scales).unflatten(2, (-1, 3)) * normals[:, None]).sum(dim=3)
        return misses * scales, normals * scales[..., None], by_pose

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, _, by_pose = self.rows(bones, frames)
        equations.add_rows(by_pose, residuals)
        equations.cost += residuals.square().sum(dim=1)
