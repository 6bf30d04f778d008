"""Find the up axis of a take that has no markers on the feet, and so shows no floor."""

import numpy as np

from ...arrays import Array
from ...geometry.procrustes import rigid_alignment
from ..take import UP_AXES

# The sites of the head, the trunk and the pelvis, which keep nearly the same places to each other.
CORE_HALF_WIDTH = 0.22  # metres
CORE_BOTTOM = 0.85  # metres
FEWEST_CORE_MARKERS = 3  # in a frame, to show how the trunk is turned

# How usual each direction of "up" is in the trunk's own axes: its left, its back and towards its head.
UPRIGHT = 1.0
BENT_FORWARD = 0.45  # as on a bicycle, in a racing chair, or lying prone
LYING_BACK = 0.3
AXIS_PRIORS = {"+Z": 0.5, "+Y": 0.45, "+X": 0.05}  # no floor can speak against the axes that labs really use
ABOVE_ZERO_BONUS = 0.35  # for an axis on which zero could be the floor; an origin on a table is common too
CORE_HEIGHTS = (0.5, 1.8)  # metres over a floor, from someone who sits low to someone tall
MOST_RISE = 1.0  # metres; a trunk that moves further along an axis is more likely travelling
TRAVEL_PENALTY = 1.0


def is_on_core(sites: Array) -> Array:
    """Return the (N,) mask of the (N, 3) sites that are on no limb."""
    return (np.abs(sites[:, 0]) < CORE_HALF_WIDTH) & (sites[:, 2] > CORE_BOTTOM)


def up_by_trunk(points: Array, sites: Array) -> str | None:
    """Return the key of UP_AXES for (F, N, 3) points in metres, or None if too few of them are on the trunk.

    score = mean posture(u) + prior + bonus − penalty
    posture(u) = UPRIGHT u_z₊² + BENT_FORWARD u_y₊² + LYING_BACK u_y₋²

    u is the axis in the trunk's own frame, and ₊ and ₋ keep the positive and the negative part of a coordinate.
    """
    is_core = is_on_core(sites)
    core = points[:, is_core]
    core = core[np.isfinite(core[..., 0]).sum(axis=1) >= FEWEST_CORE_MARKERS]
    if not len(core):
        return None
    file_from_trunk, _ = rigid_alignment(sites[is_core], core)
    middles = np.nanmean(core, axis=1)

    scores = {}
    for name, (_, _, up) in UP_AXES.items():
        _, back, along = (up @ file_from_trunk).T
        postures = UPRIGHT * along.clip(0) ** 2 + np.where(back > 0, BENT_FORWARD, LYING_BACK) * back**2
        heights = middles @ up
        scores[name] = postures.mean() + AXIS_PRIORS.get(name, 0)
        if CORE_HEIGHTS[0] < np.median(heights) < CORE_HEIGHTS[1] and np.nanpercentile(points @ up, 1) > 0:
            scores[name] += ABOVE_ZERO_BONUS
        if np.ptp(heights) > MOST_RISE:
            scores[name] -= TRAVEL_PENALTY
    return max(scores, key=lambda name: scores[name])
