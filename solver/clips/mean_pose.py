"""Infer how a rig stands from how it moves, where its rest pose does not show that.

A person's trunk and head are about straight on average while the body is stretched out. A foot is flat while it is
the lower one and does not turn.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..geometry.procrustes import nearest_rotations
from ..geometry.rotations import matrices_from_rotvecs, rotated, swing
from ..geometry.vectors import dot, length, unit
from ..retarget.limb_axes import foot_direction
from ..retarget.puppet import Puppet
from ..retarget.upright import degrees_between
from .humanoid import JointTracks
from .neutral_pose import NeutralPose, asymmetry, body_axes, middle_of, places_of, stature_of

INFERRED = "inferred from the motion"
UP = np.array([0.0, 0, 1])

STRETCH_SPREAD = 0.02  # of the height; a sample that is so much shorter than the tallest has 1 / e of its weight
ASYMMETRY_SPREAD = 0.15  # likewise
STANDING_LEGS = (0.7, 0.9)  # cosines between the legs and the trunk, over which the legs come to tell the vertical

TURNING_SPEED = 0.5  # radians a second, at which a foot has 1 / e of its weight
LOWER_FOOT = 0.02  # of the height, by which a foot may be above the other
STANDING_SHIN = np.cos(np.radians(35))  # from the vertical
LEAST_EVIDENCE = 0.1  # seconds of a flat foot
SAME_NORMAL = 0.12  # radians; the width of the kernel by which the commonest of a sole's normals is found
MODE_STEPS = 5
MOST_TILT = 45.0  # degrees by which the motion may overrule a neutral pose's sole
LEAST_ROLL = 8.0  # degrees from which it does so, if that pose is the rig's own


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

    # A mean of places would shorten the bones, so they are put together again from their offsets.
    parents = rest.parents.clip(0)
    offsets = rotated(tracks.turns[:, parents].swapaxes(2, 3), tracks.heads - tracks.heads[:, parents])
    steps = rotated(turns[parents], np.tensordot(weights, offsets, 1))
    heads = np.zeros_like(steps)
    for joint, parent in enumerate(rest.parents[1:], 1):
        heads[joint] = heads[parent] + steps[joint]
    return NeutralPose.of(rest, turns, heads, np.eye(3), INFERRED)


def with_flat_soles(neutral: NeutralPose, clips: list[tuple[JointTracks, float]], up: Array) -> NeutralPose:
    """Return the pose with its feet as they stand in the clips, each with its rate, for the (3,) vertical.

    A rig's own pose keeps the pitch of its feet, since a performer may stay on their toes. It loses their roll, which
    CMU's skeleton has from its spread legs.
    """
    puppet = neutral.puppet
    heads = puppet.heads.copy()
    rest_from_neutral = neutral.rest_from_neutral.copy()
    for side in "lr":
        foot = puppet[f"foot_{side}"]
        joints = puppet.below(foot)
        weights = np.concatenate([_standing_weights(puppet, tracks, rate, side, up) for tracks, rate in clips])
        if weights.sum() < LEAST_EVIDENCE:
            continue
        turns = np.concatenate([tracks.turns[:, joints] for tracks, _ in clips]) @ rest_from_neutral[joints]
        normals = [_commonest(normals, weights) for normals in (up @ turns).swapaxes(0, 1)]
        if degrees_between(normals[0], UP) > MOST_TILT:
            continue
        if neutral.kind == INFERRED:
            changes = swing(np.array(normals), UP)
        else:
            ahead = foot_direction(puppet, side)
            roll = np.arcsin(np.cross(normals[0], UP) @ ahead)
            if abs(np.degrees(roll)) < LEAST_ROLL:
                continue
            changes = matrices_from_rotvecs(np.tile(ahead * roll, (len(joints), 1)))
        heads[joints] = heads[foot] + (heads[joints] - heads[foot]) @ changes[0].T
        rest_from_neutral[joints] = rest_from_neutral[joints] @ changes.swapaxes(1, 2)
    return replace(neutral, puppet=replace(puppet, heads=heads), rest_from_neutral=rest_from_neutral)


def _standing_weights(puppet: Puppet, tracks: JointTracks, rate: float, side: str, up: Array) -> Array:
    """Return the (F,) seconds of each sample for which that foot is likely to be flat on the ground."""
    places = places_of(puppet, tracks.heads)
    ankle = places[f"foot_{side}"]
    is_lower = (ankle - middle_of(places, "foot")) @ up < LOWER_FOOT * stature_of(places) / 2
    is_under_knee = unit(places[f"calf_{side}"] - ankle) @ up > STANDING_SHIN
    turns = tracks.turns[:, puppet[f"foot_{side}"]]
    changes = np.gradient(turns, axis=0) if len(turns) > 1 else np.zeros_like(turns)
    speeds = np.linalg.norm(changes, axis=(1, 2)) / np.sqrt(2) * rate  # ‖Ṙ‖ = √2 ω
    return (is_lower & is_under_knee) * np.exp(-((speeds / TURNING_SPEED) ** 2)) / rate


def _commonest(normals: Array, weights: Array) -> Array:
    """Return the mode of (F, 3) unit vectors with (F,) weights, by mean shift."""
    mode = unit(weights @ normals)
    for _ in range(MODE_STEPS):
        mode = unit((weights * np.exp((normals @ mode - 1) / SAME_NORMAL**2)) @ normals)
    return mode
