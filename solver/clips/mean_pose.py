"""Infer how a rig stands from how it moves, where its rest pose does not show that.

A person's trunk and head are about straight on average while the body is stretched out.
"""

import numpy as np

from ..arrays import Array
from ..geometry.procrustes import nearest_rotations
from ..geometry.rotations import rotated, swing
from ..geometry.vectors import dot, length, unit
from ..retarget.limb_axes import AHEAD, ARM_JOINTS, frame_of
from ..retarget.puppet import Puppet
from .humanoid import JointTracks
from .neutral_pose import NeutralPose, asymmetry, body_axes, middle_of, places_of, stature_of

INFERRED = "inferred from the motion"

STRETCH_SPREAD = 0.02  # of the height; a sample that is so much shorter than the tallest has 1 / e of its weight
ASYMMETRY_SPREAD = 0.15  # likewise
STANDING_LEGS = (0.7, 0.9)  # cosines between the legs and the trunk, over which the legs come to tell the vertical
LEAST_BEND = np.sin(np.radians(8))  # of an elbow on average, from which it shows its hinge
EXACTLY_STRAIGHT = np.cos(np.radians(0.5))  # for an elbow at rest that was built so, and not captured
MOST_WRIST_BEND = np.cos(np.radians(50))  # on average; a wrist that seems to bend more was not straight at rest


def mean_pose(rest: Puppet, tracks: JointTracks) -> NeutralPose:
    """Return the weighted mean of the samples, each in the body's own axes. The straightest weigh most."""
    places = places_of(rest, tracks.heads)
    hips = middle_of(places, "thigh")
    trunk = middle_of(places, "upperarm") - hips
    legs = hips - middle_of(places, "foot")
    legs_share = np.interp(dot(unit(trunk), unit(legs)), STANDING_LEGS, (0, 1))
    axes = body_axes(places, unit(trunk + legs_share[:, None] * legs))

    scores = length(trunk + legs) / stature_of(places) / STRETCH_SPREAD - asymmetry(places) / ASYMMETRY_SPREAD
    weights = np.exp(scores - scores.max())
    weights /= weights.sum()
    turns = nearest_rotations(np.tensordot(weights, axes[:, None] @ tracks.turns, 1))
    for side in "lr":
        _hold_out_arm(rest, tracks, turns, side)

    # A mean of places would shorten the bones, so they are put together again from their offsets.
    parents = rest.parents.clip(0)
    offsets = rotated(tracks.turns[:, parents].swapaxes(2, 3), tracks.heads - tracks.heads[:, parents])
    steps = rotated(turns[parents], np.tensordot(weights, offsets, 1))
    heads = np.zeros_like(steps)
    for joint, parent in enumerate(rest.parents[1:], 1):
        heads[joint] = heads[parent] + steps[joint]
    return NeutralPose.of(rest, turns, heads, np.eye(3), INFERRED)


def _hold_out_arm(rest: Puppet, tracks: JointTracks, turns: Array, side: str) -> None:
    """Set one arm among the (N, 3, 3) turns as in a T-pose: level, and with an elbow that folds ahead.

    An arm has no usual place, but its elbow shows how its bones are rolled. The hand lies on the forearm as on average.
    """
    upper, lower, hand = joints = [rest[f"{part}_{side}"] for part in ARM_JOINTS]
    at_rest = unit(np.diff(rest.heads[joints], axis=0))
    bones = unit(np.diff(tracks.heads[:, joints], axis=1))
    in_bones = tracks.turns[:, [upper, lower]].swapaxes(2, 3)
    hinges = rotated(in_bones, np.cross(bones[:, :1], bones[:, 1:])).mean(axis=0)
    if length(hinges).min() < LEAST_BEND:
        return
    outwards = np.array([1.0 if side == "l" else -1.0, 0, 0])
    own_frames = frame_of(rotated(in_bones, bones).mean(axis=0), hinges)
    turns[[upper, lower]] = frame_of(outwards, np.cross(outwards, AHEAD)) @ own_frames.swapaxes(1, 2)

    in_hand = rest.below(hand)
    local = nearest_rotations((in_bones[:, 1:] @ tracks.turns[:, in_hand]).mean(axis=0))
    # Bones that were laid out along one axis have a straight wrist at rest, so only the mean twist is kept.
    pointing = local[0] @ at_rest[1]
    if at_rest[0] @ at_rest[1] > EXACTLY_STRAIGHT and pointing @ at_rest[1] > MOST_WRIST_BEND:
        local = swing(pointing, at_rest[1]) @ local
    turns[in_hand] = turns[lower] @ local
