"""Relaxed fingers open where they would go through the floor, as when a hand takes weight."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..geometry.filters import envelope
from ..geometry.rotations import matrices_from_quaternions, quaternion_product, quaternions_from_rotvecs, rotated
from .model import BodyModel

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
OPENINGS = np.linspace(0, 1, 13)
# Degrees that the three joints turn back at no, a quarter and full opening: they straighten, then the knuckle gives.
OPENING_STAGES = ((0, 0.25, 1), ((0, 15, 90), (0, 24, 30), (0, 14, 16)))
PAD = 0.006  # metres from a bone's tip to the skin under it
DEEPEST_FLOOR = 0.04  # metres; a wrist further under the floor shows that there is no floor there
EASING = 0.04  # seconds


class RelaxedHands:
    """The bones of a body whose fingers rest relaxed, as the bundled one's do. A user's model may have them flat."""

    def __init__(self, own: BodyModel) -> None:
        self._fingers, self._above = (
            np.flatnonzero(np.any([np.char.startswith(own.joint_names, f) for f in FINGERS], 0)),
            own.parents,
        )
        self._curls = np.tile(
            np.array([1, 0, 0, 0], np.float32), (len(own.parents), 1)
        )  # from the own rest, in the hand's axes
        heads, tails = np.r_[own.joints[None], own.joint_directions], np.r_[own.tails[None], own.tail_directions]
        curled = heads.copy()
        for joint, parent in zip(self._fingers, own.parents[self._fingers]):
            self._curls[joint] = quaternion_product(self._curls[parent], own.neutral_rotations[joint])
            reach = rotated(matrices_from_quaternions(self._curls[parent]), heads[:, joint] - heads[:, parent])
            curled[:, joint] = curled[:, parent] + reach
        tails = curled + rotated(matrices_from_quaternions(self._curls), tails - heads)
        self.body = replace(
            own, joints=curled[0], joint_directions=curled[1:], tails=tails[0], tail_directions=tails[1:]
        )

    def from_own(self, rotations: Array) -> Array:
        """(F, J, 4) local quaternions whose fingers are neutral, changed in place."""
        rotations[:, self._fingers] = (1, 0, 0, 0)
        return rotations

    def to_own(self, rotations: Array) -> Array:
        """Changed in place."""
        for joint in self._fingers:
            undone = quaternion_product(
                self._curls[self._above[joint]] * np.array([1, -1, -1, -1], np.float32), rotations[:, joint]
            )
            rotations[:, joint] = quaternion_product(undone, self._curls[joint])
        return rotations


def fingers_above_floor(body: BodyModel, shape: Array, rotations: Array, translations: Array, rate: float) -> Array:
    """(F, J, 4) local quaternions like `rotations`, whose fingers are at rest, with those opened that must."""
    hands = [body.joint_index(f"hand_{side}") for side in "lr"]
    world, positions = body.pose_joints(shape, rotations, translations, only=hands)
    heads, tails, opened = body.rest_joints(shape), body.rest_tails(shape), rotations.copy()
    for side, hand in zip("lr", hands):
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
