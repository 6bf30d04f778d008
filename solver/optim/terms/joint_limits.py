"""Keep joints within their range of motion."""

from collections.abc import Hashable, Sequence
from typing import Self

from torch import Tensor

from ..forward_kinematics import Bones, Skeleton
from ..normal_equations import FrameEquations
from ..poses import ANGLES

SIGMA = 0.04  # radians beyond a limit that cost as much as a typical marker error


class JointLimitTerm:
    """Soft joint limits.

    cost = Σⱼ (θⱼ − clamp(θⱼ, lowⱼ, highⱼ))² / σ²
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self._low, self._high = skeleton.constant(skeleton.body.angle_limits.T)

    @property
    def merge_key(self) -> Hashable:
        return ()  # the takes' models have the same skeleton already

    def merged(self, parts: Sequence[Self], frames: Sequence[Tensor]) -> Self:
        return self

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        angles = bones.poses.angles
        excess = angles - angles.clamp(self._low, self._high)
        columns = equations.layout.columns(ANGLES)
        equations.diagonal[:, columns] += (excess != 0) / SIGMA**2
        equations.gradient[:, columns] += excess / SIGMA**2
        equations.cost += (excess * excess).sum(dim=1) / SIGMA**2
