"""Motion should be smooth. Speeds and accelerations are per second, so the term means the same at any frame rate."""

from fnmatch import fnmatch

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from ..kinematics import Skeleton

# The acceleration that costs as much as a typical marker error: m/s² for the root's position, otherwise rad/s².
ACCELERATIONS = {
    "position": 25.0,
    "orientation": 60.0,
    "spine_*": 50.0,
    "neck_*": 50.0,
    "head.*": 50.0,
    "clavicle_*": 60.0,
    "*.carry": 40.0,
    "knee_?.lean": 40.0,
    "knee_?.twist": 60.0,
    "*.twist": 110.0,
    "*": 180.0,
}
SPEED = 12.0  # rad/s of a joint angle that cost as much; it brings a hidden limb to rest
ROOT_SPEED = 10 * SPEED  # m/s and rad/s; so high that it hardly slows a hidden body


class SmoothnessTerm:
    """A quadratic penalty on acceleration and velocity, over consecutive frames that are 1 / `rate` apart.

    cost = Σₜ Σⱼ (strength · θ̈ₜⱼ / accelerationⱼ)² + (min(strength, 1) · θ̇ₜⱼ / speedⱼ)²

    The derivatives are finite differences. They tie each frame to its neighbours, so this term has no `add`: the solver
    of the banded system applies it through `gradient`.
    """

    def __init__(self, skeleton: Skeleton, rate: float, strength: float) -> None:
        names = ["position"] * 3 + ["orientation"] * 3 + list(skeleton.body.angle_names)
        usual = np.array([next(a for pattern, a in ACCELERATIONS.items() if fnmatch(n, pattern)) for n in names])
        speeds = np.array([SPEED if "." in name else ROOT_SPEED for name in names])
        self._bending = skeleton.tensor((strength * rate**2 / usual) ** 2)
        self._moving = skeleton.tensor((min(strength, 1) * rate / speeds) ** 2)
        self.diagonal = 6 * self._bending + 2 * self._moving  # (N,) of the Hessian, away from the ends

    def gradient(self, differences: Tensor) -> Tensor:
        """Return half the cost's (F, N) gradient, given the (F - 1, N) differences between frames.

        The cost is quadratic, so for the differences of a step this is also the Hessian times that step.
        """
        by_difference = self._moving * differences - pad(self._bending * differences.diff(dim=0), (0, 0, 1, 1)).diff(
            dim=0
        )
        return -pad(by_difference, (0, 0, 1, 1)).diff(dim=0)
