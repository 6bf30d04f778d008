"""Keep a body's motion smooth. Speeds and accelerations are per second, so it means the same at any frame rate."""

from fnmatch import fnmatch

import numpy as np

from ..forward_kinematics import Skeleton
from ..poses import ORIENTATION, POSE, TRANSLATION
from .temporal import TemporalTerm

# The acceleration that costs as much as a typical marker error: m/s² for the root's translation, otherwise rad/s².
# A degree of freedom takes the first pattern that its name matches.
ACCELERATIONS = {
    TRANSLATION: 25.0,
    ORIENTATION: 60.0,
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


class SmoothnessTerm(TemporalTerm):
    """The temporal term of a body, over consecutive frames that are 1 / `rate` apart.

    cost = Σₜ Σⱼ (strength · θ̈ₜⱼ / accelerationⱼ)² + (min(strength, 1) · θ̇ₜⱼ / speedⱼ)²

    The derivatives are finite differences.
    """

    def __init__(self, skeleton: Skeleton, rate: float, strength: float) -> None:
        root_names = [TRANSLATION] * 3 + [ORIENTATION] * 3
        angle_names = list(skeleton.body.angle_names)
        accelerations = np.array([_acceleration_of(name) for name in root_names + angle_names])
        speeds = np.array([ROOT_SPEED] * len(root_names) + [SPEED] * len(angle_names))
        super().__init__(
            skeleton.layout,
            velocity_weights={POSE: skeleton.constant((min(strength, 1) * rate / speeds) ** 2)},
            acceleration_weights={POSE: skeleton.constant((strength * rate**2 / accelerations) ** 2)},
        )


def _acceleration_of(name: str) -> float:
    return next(acceleration for pattern, acceleration in ACCELERATIONS.items() if fnmatch(name, pattern))
