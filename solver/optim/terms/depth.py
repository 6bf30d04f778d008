"""The skin that faces a depth camera should lie on the surface that it measured."""

from dataclasses import dataclass

from torch import Tensor

from ..kinematics import Bones, SkinPoints
from ..normal_equations import FrameEquations, cauchy

NOISE = 0.02  # metres: mostly clothes and the misfit of shape, which neighbouring points share
OUTLIER_DISTANCE = 0.025  # metres at which a point's pull is halved
FURTHEST = 0.1  # metres; a surface further from the skin is something else's
NEAREST = 0.1  # metres; this keeps the projection finite for a point beside or behind the camera
FACING = 0.35  # the cosine from which skin faces the camera


@dataclass(frozen=True)
class DepthTerm:
    """Point-to-plane ICP with projective data association.

    cost = Σᵢ ρ((nᵢ·(pᵢ(θ) − qᵢ))²; c) / σ²

    pᵢ is a skin point and nᵢ its normal. qᵢ is where the camera measured a surface along the ray through pᵢ.
    """

    points: SkinPoints
    normals: Tensor  # (N, 3) at rest
    maps: Tensor  # (T, H, W) metres along the camera's axis; zero where unknown
    projection: Tensor  # (3, 3) from the world's axes to the maps' pixels times depth
    origin: Tensor  # (3,)

    def rows(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the (F, N) residuals, their (F, N, 3) derivatives by the points, and their (F, D, N) ones by θ."""
        from_camera = self.points.positions(bones) - self.origin
        normals = (self.points.rest_jacobian(bones) @ self.normals[..., None])[..., 0]
        projected = from_camera @ self.projection.T
        depths = projected[..., 2].clamp(min=NEAREST)
        x, y = (projected[..., :2] / depths[..., None]).floor().long().unbind(2)
        height, width = self.maps.shape[1:]
        measured = self.maps[frames[:, None], y.clamp(0, height - 1), x.clamp(0, width - 1)].to(depths.dtype)

        along_normal = (from_camera * normals).sum(dim=2)
        in_picture = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        is_near = (measured - projected[..., 2]).abs() < FURTHEST
        is_facing = along_normal < -FACING * from_camera.norm(dim=2)
        distances = along_normal * (1 - measured / depths)  # n·(p − q), as q is p scaled to the measured depth
        _, weights = cauchy(distances**2, OUTLIER_DISTANCE)
        scales = weights.sqrt() * (in_picture & is_near & is_facing) / NOISE
        by_pose = (self.points.pose_jacobian(bones, scales).unflatten(2, (-1, 3)) * normals[:, None]).sum(dim=3)
        return distances * scales, normals * scales[..., None], by_pose

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, _, by_pose = self.rows(bones, frames)
        equations.add_rows(by_pose, residuals)
        equations.cost += residuals.square().sum(dim=1)
