"""Keep the skin that faces a depth camera on the surface that it measured."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from ..forward_kinematics import Bones
from ..normal_equations import FrameEquations
from ..poses import POSE
from ..robust import cauchy_weights
from ..skin_points import SkinPoints

SIGMA = 0.02  # metres: mostly clothes and the misfit of shape, which neighbouring points share
OUTLIER_DISTANCE = 0.025  # metres at which a point's pull is halved
FURTHEST = 0.1  # metres; a surface further from the skin is something else's
NEAREST = 0.1  # metres; this keeps the projection finite for a point beside or behind the camera
FACING = 0.35  # the cosine from which skin faces the camera


class DepthResiduals(NamedTuple):
    """The weighted residuals of N points, and their Jacobians."""

    residuals: Tensor  # (F, N)
    by_points: Tensor  # (F, N, 3) each by its own point
    by_pose: Tensor  # (F, N, dofs)


@dataclass(frozen=True)
class DepthTerm:
    """Point-to-plane ICP with projective data association.

    cost = Σᵢ ρ((nᵢ·(pᵢ(θ) − qᵢ))²; c) / σ²

    pᵢ is a skin point and nᵢ its normal. qᵢ is where the camera measured a surface along the ray through pᵢ. Both nᵢ
    and qᵢ are held still within a step.
    """

    points: SkinPoints
    normals: Tensor  # (N, 3) at rest
    maps: Tensor  # (T, H, W) metres along the camera's axis; zero where unknown
    projection: Tensor  # (3, 3) from the world's axes to the maps' pixels times depth
    origin: Tensor  # (3,) the camera's position

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        linearised = self.linearised(bones, frames)
        equations.add_residuals(linearised.residuals, {POSE: linearised.by_pose})

    def linearised(self, bones: Bones, frames: Tensor) -> DepthResiduals:
        from_camera = self.points.positions(bones) - self.origin
        normals = (self.points.rest_jacobian(bones) @ self.normals[..., None])[..., 0]
        projected = from_camera @ self.projection.T
        depths = projected[..., 2].clamp(min=NEAREST)
        measured, in_picture = self._measured(projected[..., :2] / depths[..., None], frames)

        along_normal = (from_camera * normals).sum(dim=2)
        is_near = (measured - projected[..., 2]).abs() < FURTHEST
        is_facing = along_normal < -FACING * from_camera.norm(dim=2)
        distances = along_normal * (1 - measured / depths)  # n·(p − q), as q is p scaled to the measured depth
        scales = cauchy_weights(distances**2, OUTLIER_DISTANCE).sqrt() * (in_picture & is_near & is_facing) / SIGMA

        points_by_pose = self.points.pose_jacobian_transposed(bones, scales).unflatten(2, (-1, 3))
        by_pose = (points_by_pose * normals[:, None]).sum(dim=3).mT
        return DepthResiduals(distances * scales, normals * scales[..., None], by_pose)

    def _measured(self, pixels: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (F, N) depths at (F, N, 2) pixels, and whether each pixel is in the picture."""
        x, y = pixels.floor().long().unbind(2)
        height, width = self.maps.shape[1:]
        depths = self.maps[frames[:, None], y.clamp(0, height - 1), x.clamp(0, width - 1)]
        return depths.to(pixels.dtype), (x >= 0) & (x < width) & (y >= 0) & (y < height)
