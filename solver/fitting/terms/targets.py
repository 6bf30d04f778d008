"""Points of the body, and joint angles, should be where a learned prior or a keyed motion has them."""

from dataclasses import dataclass

from torch import Tensor

from ..equations import FrameEquations
from ..kinematics import Bones, SkinPoints
from ..poses import ROOT_FREEDOMS


@dataclass(frozen=True)
class Targets:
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
class TargetAngles:
    """Joint-angle targets.

    cost = Σⱼ (θⱼ − targetⱼ)² / σⱼ²
    """

    angles: Tensor  # (T, A) radians
    weights: Tensor  # (T, A) 1 / σ²

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        weights = self.weights[frames]
        residuals = bones.poses.angles - self.angles[frames]
        equations.diagonal[:, ROOT_FREEDOMS:] += weights
        equations.gradient[:, ROOT_FREEDOMS:] += weights * residuals
        equations.cost += (weights * residuals * residuals).sum(dim=1)
