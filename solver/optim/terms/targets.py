"""Keep points of the body, and joint angles, where a learned prior or a keyed motion has them."""

from dataclasses import dataclass

from torch import Tensor

from ..forward_kinematics import Bones
from ..normal_equations import FrameEquations
from ..poses import ANGLES
from ..skin_points import SkinPoints


@dataclass(frozen=True)
class PointTargetTerm:
    """Position targets, as in inverse kinematics.

    cost = Σᵢ ‖pᵢ(θ) − targetᵢ‖² / σᵢ²
    """

    points: SkinPoints
    targets: Tensor  # (T, N, 3) metres
    scales: Tensor  # (T, N) 1 / σ, in one over metres; zero for a point that is free

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        scales = self.scales[frames]
        if scales.is_cpu and not scales.any():  # asking a GPU would take longer than the work
            return
        residuals = (self.points.positions(bones) - self.targets[frames]) * scales[..., None]
        self.points.add_without_cost(equations, bones, scales, residuals)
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
        columns = equations.layout.columns(ANGLES)
        equations.diagonal[:, columns] += weights
        equations.gradient[:, columns] += weights * residuals
        equations.cost += (weights * residuals * residuals).sum(dim=1)
