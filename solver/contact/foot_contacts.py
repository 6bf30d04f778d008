"""When a foot is on the floor, from the skin of its sole."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.filters import runs, smoothed

LOW = 0.03  # metres above the floor
SLIP, STILL = 0.3, 0.12  # m/s: of the part of a planted sole that touches, and of all of a still one
SOLE_DEPTH = 0.003  # metres within which points share the weight
SHORTEST, EASING = 0.04, 0.015  # seconds


@dataclass(frozen=True, eq=False)
class Contact:
    heights: Array  # (F,) metres from the floor to the sole's lowest point
    planted: Array  # (F,) some of the sole bears on the floor, perhaps rolling from heel to toe
    still: Array  # (F,) planted, and none of it moves


def find_contact(sole: Array, rate: float, allowed: Array) -> Contact:
    """From (F, P, 3) metres with the floor at zero, within the (F,) frames that are allowed."""
    heights = sole[..., 2].min(axis=1)
    slip = np.linalg.norm(smoothed(slips(sole), EASING * rate), axis=1) * rate
    speeds = np.linalg.norm(np.diff(smoothed(sole, EASING * rate), axis=0, prepend=sole[:1]), axis=2) * rate
    planted = steady((heights < LOW) & (slip < SLIP) & allowed, rate)
    return Contact(heights, planted, planted & steady(speeds.max(axis=1) < STILL, rate))


def slips(sole: Array) -> Array:
    """(F, 2) how far the lowest of (F, P, 3) points have slid since the frame before."""
    heights = (sole[1:, :, 2] + sole[:-1, :, 2]) / 2
    bearing = np.exp((heights.min(axis=1, keepdims=True) - heights) / SOLE_DEPTH)
    steps = np.einsum("fp,fpa->fa", bearing / bearing.sum(axis=1, keepdims=True), np.diff(sole[..., :2], axis=0))
    return np.r_[steps[:1], steps] if len(steps) else np.zeros((1, 2))


def steady(states: Array, rate: float) -> Array:
    """Without the briefest gaps, and then without the briefest stretches."""
    states = states.copy()
    for value in (False, True):
        for first, last in runs(states == value):
            if last - first + 1 < SHORTEST * rate and first and last < len(states) - 1:
                states[first : last + 1] = not value
    return states
