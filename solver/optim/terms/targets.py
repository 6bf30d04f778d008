"""Points of the body, and joint angles, should be where a learned prior or a keyed motion has them."""

from dataclasses import dataclass

from torch import Tensor

from ..kinematics import Bones, SkinPoints
from ..normal_equations import FrameEquations
from ..poses import ROOT_DOFS


@dataclass(frozen=True)
class PointTargetTerm:
    """Position targets, as in inverse kinematics.

    cost = Σᵢ ‖pᵢ(θ) − targetᵢ‖² / σᵢ²
    """

    points: SkinPoints
    targets: Tensor  # (T, N, 3) metres
    scales: Tensor  # (T, N) 1 / σ, in one over metres; zero for a point that is free

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        if (scales := self.scales[frames]).any():
            residuals = (self.points.positions(bones) - self.targets[frames]) * scales[..., None]
            equations.add_points(self.points, bones, scales, residuals)
            equations.cost += residuals.square().sum(dim=(1, 2))


@dataclass(frozen=True)
class AngleTargetTerm:
    """Joint-angle targets.

    cost = Σⱼ (θⱼ − targetⱼ)² / σⱼ²
    """

    angles: Tensor  # (T, A) radians
    weights: Tensor  # (T, A) 1 / σ²

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        weights = self.weights[frames]
        residuals = bones.poses.angles - self.angles[frames]
        equations.diagonal[:, ROOT_DOFS:] += weights
        equations.gradient[:, ROOT_DOFS:] += weights * residuals
        equations.cost += (weights * residuals * residuals).sum(dim=1)
