"""Joints should stay within their range of motion."""

from torch import Tensor

from ..kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations
from ..poses import ROOT_DOFS

SIGMA = 0.04  # radians beyond a limit that cost as much as a typical marker error


class JointLimitTerm:
    """Soft joint limits.

    cost = Σⱼ (θⱼ − clamp(θⱼ, lowⱼ, highⱼ))² / σ²
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self._low, self._high = skeleton.tensor(skeleton.body.angle_limits.T)

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        angles = bones.poses.angles
        excess = angles - angles.clamp(self._low, self._high)
        equations.diagonal[:, ROOT_DOFS:] += (excess != 0) / SIGMA**2
        equations.gradient[:, ROOT_DOFS:] += excess / SIGMA**2
        equations.cost += (excess * excess).sum(dim=1) / SIGMA**2
