"""Fingers that no marker sees. They rest relaxed, and open where they would go through the floor."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..geometry.filters import envelope
from ..geometry.rotations import (
    CONJUGATION,
    matrices_from_quaternions,
    quaternion_product,
    quaternions_from_rotvecs,
    rotated,
)
from ..geometry.vectors import length
from .model import BodyModel

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
IDENTITY = np.array([1, 0, 0, 0], np.float32)

# A finger's opening runs from 0, relaxed, to 1. First it straightens, and then its knuckle bends back.
OPENING_KNOTS = (0, 0.25, 1)
EXTENSIONS = ((0, 15, 90), (0, 24, 30), (0, 14, 16))  # degrees at those knots, for each joint from the knuckle out
TRIED_OPENINGS = np.linspace(0, 1, 13)  # the least one that clears the floor is interpolated between these
FINGER_PAD = 0.006  # metres from a bone's tip to the skin under it
BELOW_FLOOR_DEPTH = 0.04  # metres; a wrist further under the floor shows that there is no floor there
EASING_SECONDS = 0.04  # by which a finger starts to open early and closes late, so that it does not snap
POSED_AT_ONCE = 4096  # frames; a long take's world rotations would take hundreds of megabytes


class RelaxedHands:
    """Convert between a model's own skeleton and `body`, a copy whose fingers are relaxed in its rest pose.

    The bundled body's fingers rest relaxed, and the code for fingers expects that. A user's model may have them flat.
    """

    def __init__(self, own: BodyModel) -> None:
        self._fingers = np.flatnonzero([name.startswith(FINGERS) for name in own.joint_names])
        self._parents = own.parents
        self._curls = np.tile(IDENTITY, (len(own.parents), 1))  # (J, 4) from the own rest pose, in the hand's axes

        # The joints and their shape directions are posed together, as (1 + S, J, 3), since posing is linear in them.
        heads = np.r_[own.joints[None], own.joint_directions]
        tails = np.r_[own.tails[None], own.tail_directions]
        curled_heads = heads.copy()
        for joint in self._fingers:
            parent = own.parents[joint]
            self._curls[joint] = quaternion_product(self._curls[parent], own.neutral_rotations[joint])
            offset = rotated(matrices_from_quaternions(self._curls[parent]), heads[:, joint] - heads[:, parent])
            curled_heads[:, joint] = curled_heads[:, parent] + offset
        curled_tails = curled_heads + rotated(matrices_from_quaternions(self._curls), tails - heads)
        self.body = replace(
            own,
            joints=curled_heads[0],
            joint_directions=curled_heads[1:],
            tails=curled_tails[0],
            tail_directions=curled_tails[1:],
        )

    def from_own(self, rotations: Array) -> Array:
        """Convert, in place, the model's (F, J, 4) local quaternions, whose fingers are neutral, to `body`'s."""
        rotations[:, self._fingers] = IDENTITY
        return rotations

    def to_own(self, rotations: Array) -> Array:
        """Convert, in place, `body`'s (F, J, 4) local quaternions to the model's: parent's curl⁻¹ · q · curl."""
        parent_uncurls = self._curls[self._parents[self._fingers], None] * CONJUGATION
        # That is linear in q, so it is a 4 × 4 matrix for each joint, whose rows are the images of 1, i, j and k.
        in_own_axes = quaternion_product(parent_uncurls, np.eye(4, dtype=np.float32))
        matrices = quaternion_product(in_own_axes, self._curls[self._fingers, None])
        for joint, matrix in zip(self._fingers, matrices):
            rotations[:, joint] = rotations[:, joint] @ matrix
        return rotations


def fingers_above_floor(body: BodyModel, shape: Array, rotations: Array, translations: Array, rate: float) -> Array:
    """Open, in place, each resting finger of (F, J, 4) local quaternions as far as clears the floor. Return them."""
    hands = [body.joint_index(f"hand_{side}") for side in "lr"]
    heights = np.empty((len(rotations), 2, 4), rotations.dtype)  # of each hand's three axes, and of its wrist
    for first in range(0, len(rotations), POSED_AT_ONCE):
        rows = slice(first, first + POSED_AT_ONCE)
        world, positions = body.pose_joints(shape, rotations[rows], translations[rows], only=hands)
        heights[rows] = np.concatenate([world[:, hands, 2], positions[:, hands, 2:]], axis=2)
    heads = body.rest_joints(shape)
    bone_vectors = body.rest_tails(shape) - heads
    for side, hand, hand_heights in zip("lr", hands, heights.swapaxes(0, 1)):
        hinge = body.hinges[hand]
        up_in_hand, wrist_heights = hand_heights[:, :3], hand_heights[:, 3]
        # The three joints share one hinge, so a bone's rotation from the hand is the sum of the joints' before it.
        bone_rotvecs = _finger_rotvecs(TRIED_OPENINGS, hinge).cumsum(axis=1)
        bone_rotations = matrices_from_quaternions(quaternions_from_rotvecs(bone_rotvecs))
        for finger in FINGERS:
            bones = [body.joint_index(f"{finger}_0{number}_{side}") for number in (1, 2, 3)]
            knuckle = heads[bones[0]] - heads[hand]
            tips = knuckle + np.einsum("kbij,bj->ki", bone_rotations, bone_vectors[bones])
            reaches_floor = (wrist_heights > -BELOW_FLOOR_DEPTH) & (wrist_heights < length(tips).max() + FINGER_PAD)
            tip_heights = wrist_heights[reaches_floor, None] + up_in_hand[reaches_floor] @ tips.T - FINGER_PAD
            openings = np.zeros(len(rotations))
            openings[reaches_floor] = _least_opening(tip_heights)
            if openings.any():
                eased = envelope(openings, round(EASING_SECONDS * rate))
                rotations[:, bones] = quaternions_from_rotvecs(_finger_rotvecs(eased, hinge))
    return rotations


def _finger_rotvecs(openings: Array, hinge: Array) -> Array:
    """Return the (K, 3, 3) rotation vectors of a finger's three joints at K openings."""
    degrees = [np.interp(openings, OPENING_KNOTS, extension) for extension in EXTENSIONS]
    return -np.radians(degrees).T[..., None] * hinge


def _least_opening(tip_heights: Array) -> Array:
    """Return the (F,) openings at which a tip first clears the floor, or else is highest.

    `tip_heights` is (F, K) metres, at TRIED_OPENINGS.
    """
    shortfalls = tip_heights.max(axis=1, keepdims=True).clip(max=0)
    clearances = tip_heights - shortfalls
    frames = np.arange(len(clearances))
    first_clear = (clearances >= 0).argmax(axis=1)
    above = clearances[frames, first_clear]
    below = clearances[frames, first_clear - 1]
    spacing = TRIED_OPENINGS[1]
    crossings = TRIED_OPENINGS[first_clear] - spacing * above / np.maximum(above - below, 1e-9)
    return np.where(first_clear > 0, crossings, 0)
