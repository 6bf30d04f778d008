"""What one camera saw of one person, at an even rate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..geometry.filters import resampled
from .camera_model import Camera
from .keypoints import KEYPOINTS, LIMB_JOINTS, MIRRORED

SEEN = 0.1  # the confidence from which a keypoint counts
LEGS = np.array([name.startswith(("knee", "ankle", "heel", "toe")) for name in KEYPOINTS])
# The ways in which a detector takes left for right: not at all, throughout, in the legs alone, and in all but those.
EXCHANGES = np.array([np.where(part, MIRRORED, range(len(KEYPOINTS))) for part in (False, True, LEGS, ~LEGS)])
EXCHANGE_COST = 0.25  # a second, in the person's sizes


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    pixels: Array  # (F, K, 2), NaN where the person was not found
    confidence: Array  # (F, K) from zero to one
    solid: Array  # (F, K, 3) the detector's own metres from between the hips; NaN if it has none

    @property
    def seen(self) -> Array:
        return self.confidence > SEEN

    @property
    def present(self) -> Array:
        """(F,)"""
        return self.seen[:, :LIMB_JOINTS].sum(axis=1) > 1

    def part(self, frames: slice) -> "View":
        return replace(self, pixels=self.pixels[frames], confidence=self.confidence[frames], solid=self.solid[frames])


def even_view(camera: Camera, found: Mapping[int, Array], times: Array, count: int, rate: float) -> View:
    """`found` has (K, 6) pixels, confidence and solid places for some of the pictures taken at (T,) `times`."""
    numbers = sorted(found)
    values = np.full((len(times), len(KEYPOINTS), 6), np.nan, np.float32)
    values[numbers] = _sides_kept(np.array([found[number] for number in numbers]), times[numbers])
    positions = np.interp(np.arange(count) / rate, times, np.arange(len(times)))
    between, nearest = resampled(values, positions), values[positions.round().astype(int)]
    values = np.where(np.isfinite(between[..., :1]), between, nearest)
    confidence = np.nan_to_num(values[..., 2]) * np.isfinite(values[..., 0])
    return View(camera, values[..., :2], confidence, values[..., 3:])


def _sides_kept(values: Array, times: Array) -> Array:
    """(T, K, 6) with the fewest exchanges of left and right that make the keypoints move least, by Viterbi's method."""
    options = values[:, EXCHANGES]
    places, weights = np.nan_to_num(options[..., :LIMB_JOINTS, :2]), options[..., :LIMB_JOINTS, 2]
    size = np.nanmedian(np.nanmax(values[..., :2], axis=1) - np.nanmin(values[..., :2], axis=1), axis=0).max() + 1e-6
    costs, choices, steps = np.zeros(len(EXCHANGES)), list[Array](), np.diff(times)
    penalty = EXCHANGE_COST * np.median(steps if len(steps) else 0) * np.array([0, 1, 1, 2])
    for index in range(1, len(values)):
        shared = np.minimum(weights[index - 1, :, None], weights[index]).clip(1e-3)
        moves = np.linalg.norm(places[index - 1, :, None] - places[index], axis=3) / size
        totals = costs[:, None] + (moves * shared).sum(axis=2) / shared.sum(axis=2) * (steps[index - 1] < 0.15)
        costs = totals.min(axis=0) + penalty
        choices.append(totals.argmin(axis=0))
    path = [int(costs.argmin())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    kept, flipped = options[np.arange(len(values)), path[::-1]], np.array(path[::-1]) > 0
    kept[flipped, :, 3:] = np.nan  # it took the person to face another way
    return kept


def bridged(values: Array, known: Array) -> Array:
    """(F, ...) values, on straight lines between the (F,) frames that are known."""
    frames = np.flatnonzero(known)
    return resampled(values[frames], np.interp(np.arange(len(known)), frames, np.arange(len(frames))))
