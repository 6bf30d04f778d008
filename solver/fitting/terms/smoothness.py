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


class Smoothness:
    """A quadratic over consecutive frames that are 1 / `rate` apart."""

    def __init__(self, skeleton: Skeleton, rate: float, strength: float) -> None:
        names = ["position"] * 3 + ["orientation"] * 3 + list(skeleton.body.angle_names)
        usual = np.array([next(a for pattern, a in ACCELERATIONS.items() if fnmatch(n, pattern)) for n in names])
        speeds = np.array([SPEED if "." in name else 10 * SPEED for name in names])
        self._bending = skeleton.tensor((strength * rate**2 / usual) ** 2)
        self._moving = skeleton.tensor((min(strength, 1) * rate / speeds) ** 2)
        self.diagonal = 6 * self._bending + 2 * self._moving  # (N,) of the Hessian, away from the ends

    def gradient(self, moves: Tensor) -> Tensor:
        """(F, N) from the (F - 1, N) steps between frames. For the differences of a step, it is Hessian times step."""
        pulls = self._moving * moves - pad(self._bending * moves.diff(dim=0), (0, 0, 1, 1)).diff(dim=0)
        return -pad(pulls, (0, 0, 1, 1)).diff(dim=0)
