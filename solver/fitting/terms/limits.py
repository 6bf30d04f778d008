"""Joints should stay within their range of motion."""

from torch import Tensor

from ..equations import FrameEquations
from ..kinematics import Bones, Skeleton
from ..poses import ROOT_FREEDOMS

SIGMA = 0.04  # radians beyond a limit that cost as much as a typical marker error


class Limits:
    """Soft joint limits.

    cost = Σⱼ (θⱼ − clamp(θⱼ, lowⱼ, highⱼ))² / σ²
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self._low, self._high = skeleton.tensor(skeleton.body.angle_limits.T)

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        angles = bones.poses.angles
        excess = angles - angles.clamp(self._low, self._high)
        equations.diagonal[:, ROOT_FREEDOMS:] += (excess != 0) / SIGMA**2
        equations.gradient[:, ROOT_FREEDOMS:] += excess / SIGMA**2
        equations.cost += (excess * excess).sum(dim=1) / SIGMA**2
