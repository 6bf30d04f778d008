"""Choose the frames that calibration looks at. Markers are (F, N, 3) metres in the scene, NaN where unseen."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..capture.layout import Site
from ..capture.staging.units_and_axes import FOOT_HEIGHT
from ..geometry.filters import well_seen_frames

FEWEST_FRAMES_PER_TAKE = 6  # however many takes there are, since each has its own floor to find
MOST_CANDIDATES = 1500  # frames; a longer take is thinned first, which bounds the work
GLITCH_PERCENTILE = 90  # of the changes between frames; a larger one is cut to it, as a glitch is no change of pose
STILL_SHARE = 0.2  # of the mean change, which every frame counts for, so that a still stretch also gets some
FRAMES_PER_MARKER = 3  # that show it, where the take has them
FRAMES_PER_SOLE = 4  # in which it is planted, likewise

STANDING_PERCENTILE = 15  # of a foot marker's heights, at which the foot is taken to stand
MOST_TILT = 0.06  # metres by which a foot's markers may differ in their standing rise; beyond it, it is on tiptoe
MOST_RISE = 0.05  # metres that they may stand above their sites on average; beyond it, the foot is never on the floor
PLANTED_TOLERANCE = 0.01  # metres from its standing height within which each marker of a planted foot is
PLANTED_SEEN_SHARE = 0.7  # of a foot's markers, which must be seen for it to count as planted


@dataclass(frozen=True)
class CalibrationFrames:
    """The F chosen frames of all takes."""

    markers: Array  # (F, N, 3)
    planted: Array  # (F, 2) whether the left and the right sole lie flat on the floor
    takes: Array  # (F,) the number of each frame's take
    take_count: int


def choose_frames(takes: Sequence[Array], sites: Sequence[Site], count: int) -> CalibrationFrames:
    """Return about `count` frames, shared evenly among the takes."""
    site_positions = np.array([site.position for site in sites])
    count_per_take = max(count // len(takes), FEWEST_FRAMES_PER_TAKE)
    chosen_markers = []
    chosen_planted = []
    take_numbers = []
    for number, markers in enumerate(takes):
        planted = planted_feet(markers, site_positions)
        frames = spread_frames(markers, planted, count_per_take)
        chosen_markers.append(markers[frames])
        chosen_planted.append(planted[frames])
        take_numbers += [number] * len(frames)
    return CalibrationFrames(
        np.concatenate(chosen_markers), np.concatenate(chosen_planted), np.array(take_numbers), len(takes)
    )


def spread_frames(markers: Array, planted: Array, count: int) -> Array:
    """Return about `count` frames, evenly spread over the changes of pose, that show every marker and planted sole."""
    seen = np.isfinite(markers[..., 0])
    seen_counts = seen.sum(axis=1)
    usable = well_seen_frames(seen)
    candidates = usable[:: math.ceil(len(usable) / MOST_CANDIDATES)]

    # Each stretch holds an equal share of the change, and gives its frame with the most markers.
    change = _cumulative_change(markers[candidates])
    stretch_ends = np.searchsorted(change, np.linspace(0, change[-1], count + 1)[1:-1])
    stretches = np.split(candidates, stretch_ends)
    chosen = {int(frames[seen_counts[frames].argmax()]) for frames in stretches if len(frames)}

    for shown in seen.T:
        chosen |= _frames_to_add(chosen, shown, FRAMES_PER_MARKER, seen_counts)
    for shown in planted.T:
        chosen |= _frames_to_add(chosen, shown, FRAMES_PER_SOLE, seen_counts)
    return np.array(sorted(chosen))


def _cumulative_change(markers: Array) -> Array:
    """Return the (F,) change of pose up to each frame, which always grows.

    It is measured by distances between pairs of markers, which travelling and turning leave as they are.
    """
    partners = np.roll(markers, markers.shape[1] // 2, axis=1)
    distances = np.linalg.norm(markers - partners, axis=-1)
    changes = np.nan_to_num(np.abs(np.diff(distances, axis=0, prepend=distances[:1]))).mean(axis=1)
    changes = changes.clip(max=np.percentile(changes, GLITCH_PERCENTILE))
    return np.cumsum(changes + STILL_SHARE * changes.mean() + 1e-9)


def _frames_to_add(chosen: set[int], shown: Array, wanted: int, seen_counts: Array) -> set[int]:
    """Return `wanted` frames in which something is (F,) `shown`, unless so many are chosen already.

    They are evenly spaced over the half of such frames that has the most markers.
    """
    if shown[list(chosen)].sum() >= wanted or not shown.any():
        return set()
    frames = np.flatnonzero(shown & (seen_counts >= np.median(seen_counts[shown])))
    return set(frames[np.linspace(0, len(frames) - 1, wanted + 2)[1:-1].astype(int)].tolist())


def planted_feet(markers: Array, sites: Array) -> Array:
    """Return (F, 2) whether the left and the right sole lie flat on the floor. `sites` is (N, 3), at rest."""
    planted = np.zeros((len(markers), 2), bool)
    is_ever_seen = np.isfinite(markers[..., 2]).any(axis=0)
    for side, sign in enumerate((1, -1)):
        on_foot = (sites[:, 2] < FOOT_HEIGHT) & (sites[:, 0] * sign > 0) & is_ever_seen
        if on_foot.sum() >= 2:  # one marker cannot show that a foot is flat
            planted[:, side] = _is_planted(markers[:, on_foot, 2] - sites[on_foot, 2])
    return planted


def _is_planted(rises: Array) -> Array:
    """Return (F,) whether a foot is planted, from the (F, M) metres that its markers are higher than their sites."""
    standing = np.nanpercentile(rises, STANDING_PERCENTILE, axis=0)
    ever_stands = np.ptp(standing) < MOST_TILT and abs(standing.mean()) < MOST_RISE
    if not ever_stands:
        return np.zeros(len(rises), bool)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of frames in which the foot is unseen
        is_down = np.nanmax(np.abs(rises - standing), axis=1) < PLANTED_TOLERANCE
    return is_down & (np.isfinite(rises).mean(axis=1) > PLANTED_SEEN_SHARE)
