"""Points of the body, and joint angles, should be where a learned prior or a keyed motion has them."""

from dataclasses import dataclass

from torch import Tensor

from ..equations import FrameEquations
from ..kinematics import Bones, SkinPoints
from ..poses import ROOT_FREEDOMS


@dataclass(frozen=True)
class Targets:
    points: SkinPoints
    targets: Tensor  # (T, N, 3) metres
    scales: Tensor  # (T, N) one over the metres that each may give

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        if (scales := self.scales[frames]).any():
            residuals = (self.points.positions(bones) - self.targets[frames]) * scales[..., None]
            equations.add_points(self.points, bones, scales, residuals)
            equations.cost += residuals.square().sum(dim=(1, 2))


@dataclass(frozen=True)
class TargetAngles:
    angles: Tensor  # (T, A) radians
    weights: Tensor  # (T, A) one over the square of what each may give

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        weights, misses = self.weights[frames], bones.poses.angles - self.angles[frames]
        equations.diagonal[:, ROOT_FREEDOMS:] += weights
        equations.gradient[:, ROOT_FREEDOMS:] += weights * misses
        equations.cost += (weights * misses * misses).sum(dim=1)
