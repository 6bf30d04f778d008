"""Keypoints should be where cameras saw them, and stand to each other in depth as they were lifted."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..equations import FrameEquations, cauchy
from ..kinematics import Bones, SkinPoints

OUTLIER_DISTANCE = 0.05  # metres beside its ray at which a keypoint's pull is halved


class Measure(Protocol):
    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """For (F, K, 3) keypoints: (F, R) weighted residuals, and the (F, R, K, 3) derivatives by the keypoints."""


@dataclass(frozen=True)
class Rays:
    origin: Tensor  # (3,) the camera
    rays: Tensor  # (T, K, 3) unit, in the world
    scales: Tensor  # (T, K) one over the metres that each may be off by; zero where unseen

    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        rays, away = self.rays[frames], points - self.origin
        # Misses are angles times a distance that is held, or a body would gain by coming nearer.
        lengths, unit = away.norm(dim=2, keepdim=True), torch.eye(3, dtype=points.dtype, device=points.device)
        misses = away - lengths * rays
        scales = self.scales[frames] * cauchy(misses.square().sum(dim=2), OUTLIER_DISTANCE)[1].sqrt()
        across = (unit - away[..., None] * away[..., None, :] / lengths[..., None] ** 2) * scales[..., None, None]
        return (misses * scales[..., None]).flatten(1), torch.diag_embed(across.permute(0, 2, 3, 1)).permute(
            0, 3, 1, 4, 2
        ).flatten(1, 2)


@dataclass(frozen=True)
class Offsets:
    """Of the first L keypoints from their mean."""

    offsets: Tensor  # (T, L, 3) metres
    metrics: Tensor  # (T, L, M, 3) the directions in which each is known, over the metres that it may be off by

    def rows(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        metrics, count = self.metrics[frames], self.offsets.shape[1]
        centring = torch.eye(count, points.shape[1], dtype=points.dtype, device=points.device)
        centring[:, :count] -= 1 / count
        offsets = self.offsets[frames] - self.offsets[frames].mean(dim=1, keepdim=True)
        residuals = (metrics * (centring @ points - offsets)[:, :, None]).sum(dim=3)
        return residuals.flatten(1), (metrics[:, :, :, None] * centring[:, None, :, None]).flatten(1, 2)


@dataclass(frozen=True)
class Measured:
    points: SkinPoints
    measures: list[Measure]

    def rows(self, bones: Bones, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(F, R) residuals, their (F, R, 3K) derivatives by the keypoints, and their (F, N, R) ones by the pose."""
        positions = self.points.positions(bones)
        residuals, by_points = (
            torch.cat(part, dim=1) for part in zip(*(m.rows(positions, frames) for m in self.measures))
        )
        moves = self.points.pose_jacobian(bones, torch.ones_like(positions[..., 0]))
        return residuals, by_points.flatten(2), moves @ by_points.flatten(2).mT

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        residuals, _, by_pose = self.rows(bones, frames)
        equations.add_rows(by_pose, residuals)
        equations.cost += residuals.square().sum(dim=1)
