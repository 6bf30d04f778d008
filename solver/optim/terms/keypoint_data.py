"""Keep the body's keypoints where the cameras' measurements have them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..forward_kinematics import Bones
from ..normal_equations import FrameEquations
from ..poses import POSE
from ..skin_points import SkinPoints


class KeypointMeasurement(Protocol):
    def linearised(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (F, R) weighted residuals of (F, K, 3) keypoints, and their (F, R, 3K) Jacobian by those."""


class KeypointResiduals(NamedTuple):
    """The weighted residuals of all measurements, and their Jacobians."""

    residuals: Tensor  # (F, R)
    by_points: Tensor  # (F, R, 3K)
    by_pose: Tensor  # (F, R, dofs)


@dataclass(frozen=True)
class KeypointTerm:
    """The data term of video, which is the sum of measurements of the K keypoints p(θ).

    cost = Σ_measurements ‖r(p(θ))‖²

    By the chain rule, each measurement's Jacobian by θ is its Jacobian by p times that of p by θ.
    """

    points: SkinPoints
    measurements: Sequence[KeypointMeasurement]

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        linearised = self.linearised(bones, frames)
        equations.add_residuals(linearised.residuals, {POSE: linearised.by_pose})

    def linearised(self, bones: Bones, frames: Tensor) -> KeypointResiduals:
        positions = self.points.positions(bones)
        residuals, jacobians = zip(*(measurement.linearised(positions, frames) for measurement in self.measurements))
        by_points = torch.cat(jacobians, dim=1)
        points_by_pose = self.points.pose_jacobian_transposed(bones, torch.ones_like(positions[..., 0]))
        return KeypointResiduals(torch.cat(residuals, dim=1), by_points, (points_by_pose @ by_points.mT).mT)
