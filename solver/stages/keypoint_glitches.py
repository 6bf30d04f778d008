"""Take out of keypoints the jumps that no body makes, which triangulation leaves when a camera's view comes or goes."""

from collections.abc import Sequence

import numpy as np
import scipy  # it loads a subpackage on first use, so a solve that needs none does not wait

from ..arrays import Array
from ..body.keypoint_places import LIMB_PARTS, part_of
from ..body.side_swaps import side_swaps, smoothest_swaps
from ..capture.take import Take
from ..errors import listed_spans
from ..geometry.filters import blurred, runs
from ..geometry.vectors import length
from .denoising import low_passed
from .marker_faults import FEWEST_JITTER_FRAMES, estimate_jitter, find_spikes

LEAP_SPEED = 1.5  # m/s by which the whole body's velocity in one frame cannot differ from that around it
LEAST_LEAP = 0.025  # metres; at a high rate, noise alone would pass that speed
LEAP_WINDOW = 0.1  # seconds on either side, which give the velocity around a frame
LEAP_SETTLING = 0.3  # seconds over which the body comes to where the keypoints have leapt and stayed

LEAST_SWAP_RATE = 24.0  # Hz; at a lower one, legs that pass each other look exchanged
FEWEST_SWAP_JOINTS = 6  # augmented landmarks have fewer joints among them, and their sides are never exchanged
PERSON_SIZE = 1.7  # metres

GLITCH = 0.15  # metres of fourth difference at 30 Hz or more; a step of 5 cm gives it, and a quick kick half of it
GLITCH_RATE = 30.0  # Hz; at a lower rate, smooth motion has larger differences
GLITCH_CONTRAST = 4  # times the keypoint's median one, so that a noisy keypoint is not all glitches
GLITCH_SMOOTHING = 0.07  # seconds

FAR_MOVED = 0.08  # metres, which a viewer would see
FEWEST_MOVED = 3  # keypoints in one frame; the rest of the body holds one or two
JOINING_SECONDS = 0.5  # two stretches that are no further apart are told of as one


def without_glitches(points: Array, names: Sequence[str], rate: float) -> Array:
    """Return the (F, K, 3) metres of the named keypoints, NaN where unseen. They change only around their jumps."""
    if len(points) < FEWEST_JITTER_FRAMES:
        return points
    steady = _without_leaps(points, rate)
    if rate >= LEAST_SWAP_RATE:
        steady = _with_sides_kept(steady, names, rate)
    is_spike = find_spikes(steady, estimate_jitter(steady))
    return _blurred_at_steps(np.where(is_spike[..., None], np.nan, steady), rate).astype(points.dtype)


def glitch_warnings(recorded: Array, steady: Array, take: Take) -> list[str]:
    """Tell of the stretches in which the (F, K, 3) metres were moved far, where the motion is partly a guess."""
    is_moved = (length(steady - recorded) > FAR_MOVED).sum(axis=1) >= FEWEST_MOVED
    joined = scipy.ndimage.binary_closing(is_moved, np.ones(1 + round(JOINING_SECONDS * take.rate))) | is_moved
    spans = listed_spans(((first, last) for first, last in runs(joined) if last > first), take.first_frame)
    if not spans:
        return []
    return [f"The keypoints jump in frames {spans}, and were smoothed there; check that motion, or cut it off."]


def _with_sides_kept(points: Array, names: Sequence[str], rate: float) -> Array:
    """Put back the stretches in which left and right are exchanged."""
    permutations = side_swaps(names)
    joints = [column for column, name in enumerate(names) if part_of(name) in LIMB_PARTS]
    if len(joints) < FEWEST_SWAP_JOINTS:
        return points
    candidates = points[:, permutations[:, joints]]
    swaps = smoothest_swaps(
        candidates, np.isfinite(candidates[..., 0]).astype(float), np.arange(len(points)) / rate, PERSON_SIZE
    )
    return np.take_along_axis(points, permutations[swaps][..., None], axis=1)


def _without_leaps(points: Array, rate: float) -> Array:
    """Return (F, K, 3) metres without the leaps that all points make together.

    Augmented landmarks are placed from the hips, so all of them leap when a far camera's view of those is lost.
    """
    steps = np.ma.median(np.ma.masked_invalid(np.diff(points, axis=0)), axis=1).filled(0)
    usual_steps = scipy.ndimage.median_filter(steps, size=(2 * max(2, round(LEAP_WINDOW * rate)) + 1, 1), mode="mirror")
    surplus = steps - usual_steps
    is_leap = length(surplus) > max(LEAST_LEAP, LEAP_SPEED / rate)
    offsets = np.cumsum(np.r_[np.zeros((1, 3)), surplus * is_leap[:, None]], axis=0)
    return points - (offsets - blurred(offsets, LEAP_SETTLING * rate))[:, None]


def _blurred_at_steps(points: Array, rate: float) -> Array:
    """Fade each keypoint into its blurred track around the frames in which it jumps by itself."""
    differences = np.ma.masked_invalid(length(np.diff(points, 4, axis=0)))
    least = GLITCH * max(1, GLITCH_RATE / rate) ** 4
    thresholds = np.maximum(least, GLITCH_CONTRAST * np.ma.median(differences, axis=0).filled(0))
    is_glitch = np.pad(differences.filled(0) > thresholds, ((2, 2), (0, 0)))
    sigma = GLITCH_SMOOTHING * rate
    near_glitch = scipy.ndimage.maximum_filter1d(is_glitch, 2 * round(2 * sigma) + 1, axis=0)
    shares = blurred(near_glitch, sigma / 2)[..., None]
    return points + shares * (low_passed(points, sigma) - points)
