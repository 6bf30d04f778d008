"""Infer how a rig stands from how it moves, where its rest pose does not show that.

A person's trunk and head are about straight on average while the body is stretched out.
"""

import numpy as np

from ..geometry.procrustes import nearest_rotations
from ..geometry.rotations import rotated
from ..geometry.vectors import dot, length, unit
from ..retarget.puppet import Puppet
from .humanoid import JointTracks
from .neutral_pose import NeutralPose, asymmetry, body_axes, middle_of, places_of, stature_of

INFERRED = "inferred from the motion"

STRETCH_SPREAD = 0.02  # of the height; a sample that is so much shorter than the tallest has 1 / e of its weight
ASYMMETRY_SPREAD = 0.15  # likewise
STANDING_LEGS = (0.7, 0.9)  # cosines between the legs and the trunk, over which the legs come to tell the vertical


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
