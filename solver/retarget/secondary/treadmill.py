"""Find the speed at which a cycle that plays in place is meant to travel, so that a cape trails behind it."""

import numpy as np

from ...arrays import Array
from ...geometry.rotations import rotated
from ...geometry.vectors import length
from .standing import Standing

# Lengths are metres at a human's height.
STANCE_HEIGHT = 0.04  # above its lowest, within which an ankle is that of a foot on the ground
HIGHEST_ANKLE = 0.3  # above the floor; a figure whose ankles stay higher flies, hangs or swims
SLOWEST = 0.2  # a second; a slower foot only shuffles
AGREEMENT = 0.5  # the share of their speed by which the two feet may differ; those of a dance or a spin differ more


def belt_velocity(body: Standing, skinning: Array, rate: float, up: Array, floor: float) -> Array:
    """Return the (3,) velocity at which the ground carries both feet in (F, B, 3, 4) poses, or zero if it does not.

    It is zero too for a cycle that travels by itself, whose feet may glide as a skater's do.
    """
    binding = body.binding
    puppet = binding.puppet
    ends = skinning[[0, -1], binding.bones[0]] @ np.append(body.character.heads[binding.bones[0]], 1)
    if length(ends[1] - ends[0]) * rate / (len(skinning) - 1) > SLOWEST * binding.size:
        return np.zeros(3)
    velocities = []
    for side in "lr":
        foot = puppet[f"foot_{side}"]
        bone = binding.bones[foot] if binding.bones[foot] >= 0 else binding.bones[puppet.parents[foot]]
        ankles = rotated(skinning[:, bone, :, :3], body.to_scene(puppet.heads[foot])) + skinning[:, bone, :, 3]
        heights = ((ankles[1:] + ankles[:-1]) / 2 @ up - floor) / binding.size
        if heights.min() > HIGHEST_ANKLE:
            return np.zeros(3)
        in_stance = heights < heights.min() + STANCE_HEIGHT
        velocities.append(np.median(np.diff(ankles, axis=0)[in_stance], axis=0) * rate)
    left, right = (velocity - up * (velocity @ up) for velocity in velocities)
    belt = (left + right) / 2
    is_carried = length(belt) > SLOWEST * binding.size and length(left - right) < 2 * AGREEMENT * length(belt)
    return belt if is_carried else np.zeros(3)
