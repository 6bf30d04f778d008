"""Relaxed fingers open where they would go through the floor, as when a hand takes weight."""

import numpy as np

from ..arrays import Array, envelope, matrices_from_quaternions, quaternions_from_rotvecs
from .model import BodyModel

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
OPENINGS = np.linspace(0, 1, 13)
# Degrees that the three joints turn back at no, a quarter and full opening: they straighten, then the knuckle gives.
OPENING_STAGES = ((0, 0.25, 1), ((0, 15, 90), (0, 24, 30), (0, 14, 16)))
PAD = 0.006  # metres from a bone's tip to the skin under it
DEEPEST_FLOOR = 0.04  # metres; a wrist further under the floor shows that there is no floor there
EASING = 0.04  # seconds


def fingers_above_floor(body: BodyModel, shape: Array, rotations: Array, translations: Array, rate: float) -> Array:
    """(F, J, 4) local quaternions like `rotations`, whose fingers are at rest, with those opened that must."""
    world, positions = body.pose_joints(shape, rotations, translations)
    heads, tails, opened = body.rest_joints(shape), body.rest_tails(shape), rotations.copy()
    for side in "lr":
        hand = body.joint_index(f"hand_{side}")
        wrist = positions[:, hand, 2]
        for finger in FINGERS:
            bones = [body.joint_index(f"{finger}_0{number}_{side}") for number in (1, 2, 3)]
            turns = matrices_from_quaternions(quaternions_from_rotvecs(_turns(OPENINGS, body.hinges[hand]).cumsum(1)))
            tips = heads[bones[0]] - heads[hand] + np.einsum("kbij,bj->ki", turns, tails[bones] - heads[bones])
            heights = wrist[:, None] + world[:, hand, 2] @ tips.T - PAD
            needed = _least_opening(heights) * (wrist > -DEEPEST_FLOOR)
            if needed.any():
                opened[:, bones] = quaternions_from_rotvecs(
                    _turns(envelope(needed, round(EASING * rate)), body.hinges[hand])
                )
    return opened


def _turns(openings: Array, hinge: Array) -> Array:
    """(K, 3, 3) the rotation vectors of a finger's three joints."""
    stages, joints = OPENING_STAGES
    return -np.radians([np.interp(openings, stages, degrees) for degrees in joints]).T[..., None] * hinge


def _least_opening(heights: Array) -> Array:
    """(F,) where the tip's (F, K) heights at OPENINGS first reach the floor, or else come nearest to it."""
    heights = heights - heights.max(axis=1, keepdims=True).clip(max=0)
    frames, first = np.arange(len(heights)), (heights >= 0).argmax(axis=1)
    above, below = heights[frames, first], heights[frames, first - 1]
    return np.where(first > 0, OPENINGS[first] - OPENINGS[1] * above / np.maximum(above - below, 1e-9), 0)
