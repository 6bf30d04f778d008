"""Keypoints should be where cameras saw them, and stand to each other in depth as they were lifted."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..kinematics import Bones, SkinPoints
from ..normal_equations import FrameEquations, cauchy

OUTLIER_DISTANCE = 0.05  # metres beside its ray at which a keypoint's pull is halved


class KeypointMeasurement(Protocol):
    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """For (F, K, 3) keypoints: (F, R) weighted residuals, and the (F, R, K, 3) derivatives by the keypoints."""


@dataclass(frozen=True)
class Reprojection:
    """The reprojection error in one camera, measured in metres at the keypoint and not in pixels.

    cost = Σₖ ρ(‖d (u(pₖ) − rₖ)‖²; c) / σₖ²

    u(pₖ) is the direction from the camera to the keypoint, and rₖ the ray along which it was seen. Their distance d is
    held still within a step, or a body would gain by coming nearer.
    """

    origin: Tensor  # (3,) the camera
    rays: Tensor  # (T, K, 3) unit, in the world
    scales: Tensor  # (T, K) one over the metres that each may be off by; zero where unseen

    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        from_camera = points - self.origin
        distances = from_camera.norm(dim=2, keepdim=True)
        differences = from_camera - distances * self.rays[frames]
        _, weights = cauchy(differences.square().sum(dim=2), OUTLIER_DISTANCE)
        scales = self.scales[frames] * weights.sqrt()
        # d u(p) has the derivative I − u uᵀ, and each residual depends on its own keypoint alone.
        identity = torch.eye(3, dtype=points.dtype, device=points.device)
        across_ray = identity - from_camera[..., None] * from_camera[..., None, :] / distances[..., None] ** 2
        blocks = across_ray * scales[..., None, None]
        by_points = torch.diag_embed(blocks.permute(0, 2, 3, 1)).permute(0, 3, 1, 4, 2)
        return (differences * scales[..., None]).flatten(1), by_points.flatten(1, 2)


@dataclass(frozen=True)
class LiftedOffsets:
    """The lifted 3D pose, which says how the first L keypoints stand to each other but not where they are.

    cost = Σₖ ‖Wₖ ((pₖ − p̄) − (oₖ − ō))‖²

    oₖ is the lifted keypoint, a bar is the mean over the L, and Wₖ is its entry of `metrics`.
    """

    offsets: Tensor  # (T, L, 3) metres
    metrics: Tensor  # (T, L, M, 3) the directions in which each is known, over the metres that it may be off by

    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        metrics = self.metrics[frames]
        count = self.offsets.shape[1]
        centring = torch.eye(count, points.shape[1], dtype=points.dtype, device=points.device)
        centring[:, :count] -= 1 / count
        offsets = self.offsets[frames] - self.offsets[frames].mean(dim=1, keepdim=True)
        residuals = (metrics * (centring @ points - offsets)[:, :, None]).sum(dim=3)
        return residuals.flatten(1), (metrics[:, :, :, None] * centring[:, None, :, None]).flatten(1, 2)


@dataclass(frozen=True)
class KeypointTerm:
    """The data term of video, which sums measures of the keypoints p(θ).

    By the chain rule, each measure's Jacobian by θ is its Jacobian by p times that of p by θ.
    """

    points: SkinPoints
    measures: list[KeypointMeasurement]

    def rows(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(F, R) residuals, their (F, R, 3K) derivatives by the keypoints, and their (F, N, R) ones by the pose."""
        positions = self.points.positions(bones)
        parts = [measure.rows(positions, frames) for measure in self.measures]
        residuals = torch.cat([own for own, _ in parts], dim=1)
        by_points = torch.cat([own for _, own in parts], dim=1)
        points_by_pose = self.points.pose_jacobian(bones, torch.ones_like(positions[..., 0]))
        return residuals, by_points.flatten(2), points_by_pose @ by_points.flatten(2).mT

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, _, by_pose = self.rows(bones, frames)
        equations.add_rows(by_pose, residuals)
        equations.cost += residuals.square().sum(dim=1)
