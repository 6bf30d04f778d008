"""Detect when a foot is planted on the floor, from the skin of its sole alone.

Retargeting uses that. The contact detection of tracking and of video shares the debouncing and the constants.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.filters import runs, smoothed

PLANTED_HEIGHT = 0.03  # metres above the floor, under which a sole may be planted
PLANTED_SPEED = 0.3  # m/s, under which the loaded part of a sole is planted; the rest of it may be rolling
STILL_SPEED = 0.12  # m/s, under which every point of a still sole stays
LOAD_DEPTH = 0.003  # metres above the lowest point, over which a point's share of the load falls to 1 / e
VELOCITY_SMOOTHING = 0.015  # seconds, so that jitter does not count as speed
SHORTEST_RUN = 0.04  # seconds; a briefer contact, or a briefer break in one, is flicker


@dataclass(frozen=True, eq=False)
class FootContact:
    """One foot's state in F frames."""

    heights: Array  # (F,) metres from the floor to the sole's lowest point
    planted: Array  # (F,) some of the sole bears on the floor, perhaps rolling from heel to toe
    still: Array  # (F,) it is planted, and none of it moves


def find_contact(sole: Array, rate: float, allowed: Array) -> FootContact:
    """Return when a sole of (F, P, 3) metres is low and slow, within the (F,) `allowed` frames. The floor is at 0."""
    sigma = VELOCITY_SMOOTHING * rate
    heights = sole[..., 2].min(axis=1)
    slip_speeds = np.linalg.norm(smoothed(slips(sole), sigma), axis=1) * rate
    planted = debounced((heights < PLANTED_HEIGHT) & (slip_speeds < PLANTED_SPEED) & allowed, rate)

    displacements = np.diff(smoothed(sole, sigma), axis=0, prepend=sole[:1])
    point_speeds = np.linalg.norm(displacements, axis=2) * rate
    still = planted & debounced(point_speeds.max(axis=1) < STILL_SPEED, rate)
    return FootContact(heights, planted, still)


def slips(sole: Array) -> Array:
    """Return the (F, 2) metres that the loaded part of a sole of (F, P, 3) points has slid since the frame before.

    The load is shared by a soft minimum of the points' heights, so a foot that only rolls has no slip.
    """
    if len(sole) < 2:
        return np.zeros((1, 2))
    heights = (sole[1:, :, 2] + sole[:-1, :, 2]) / 2
    loads = np.exp((heights.min(axis=1, keepdims=True) - heights) / LOAD_DEPTH)
    loads = loads / loads.sum(axis=1, keepdims=True)
    displacements = np.einsum("fp,fpa->fa", loads, np.diff(sole[..., :2], axis=0))
    return np.r_[displacements[:1], displacements]


def debounced(states: Array, rate: float) -> Array:
    """Debounce (F,) states: fill the briefest false runs, and then clear the briefest true ones.

    A run at either end is kept, since it may go on outside the take.
    """
    states = states.copy()
    for value in (False, True):
        for first, last in runs(states == value):
            is_brief = last - first + 1 < SHORTEST_RUN * rate
            is_inside = first > 0 and last < len(states) - 1
            if is_brief and is_inside:
                states[first : last + 1] = not value
    return states
