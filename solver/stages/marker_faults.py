"""Find the samples that say nothing true of the body: spikes, and markers that slipped or fell off."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry import vectors
from ..geometry.filters import column_quantiles, runs

FOURTH_DIFFERENCE = (1, -4, 6, -4, 1)
FOURTH_DIFFERENCE_GAIN = np.sqrt(70)  # on the standard deviation of white noise: the norm of those weights
FEWEST_JITTER_FRAMES = len(FOURTH_DIFFERENCE)
JITTER_SAMPLES = 600  # frames at most, spread over the take, so that a long take costs no more
LOWER_QUARTILE_OF_NORM = 1.1  # of a vector of three standard normal numbers
NOISY_JITTER = 0.001  # metres of median jitter, above which a take is denoised unasked
LEAST_JITTER = NOISY_JITTER / 2  # metres, so that a strength that is asked for has an effect on a clean take too

SPIKE_DISTANCE = 0.025  # metres by which a spike stands out at least
SPIKE_SIGMAS = 8.0  # and times its marker's jitter, so that a noisy marker is not all spikes
SPIKE_CONTRAST = 3  # and times the track's own bend beside it, for each frame, so that an impact is no spike
SPIKE_LENGTHS = (2, 1)  # frames

FALLEN_DISTANCE = 0.08  # metres from its place on the body, which is further than skin slides
FALLEN_SECONDS = 0.25  # for which it must be that far
FALLING_DISTANCE = FALLEN_DISTANCE / 2  # metres; the fault takes in the frames around in which it is this far
FITTING_DISTANCE = FALLEN_DISTANCE / 3  # metres within which the other markers must be, or else the pose is at fault
FITTING_SHARE = 0.8  # of the markers

SLIP_DISTANCE = 0.02  # metres; a smaller step is taken for the skin's own motion
SLIP_SECONDS = 1.0  # for which the marker must be seen, both before and after
SLIP_SUDDENNESS = 0.7  # the share of the step that must show between those seconds, which a slow drift lacks
SLIP_SCATTER = 0.3  # the share of the step within which the marker must usually stay, before and after


@dataclass(frozen=True)
class Fault:
    kind: str  # "spike", "fell" or "slipped"
    marker: int
    first: int  # frames, from zero
    last: int

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)


def faults_from_mask(kind: str, mask: Array) -> list[Fault]:
    """Return a fault for each run of frames in an (F, N) mask of samples."""
    markers = np.flatnonzero(mask.any(axis=0))
    return [Fault(kind, int(marker), first, last) for marker in markers for first, last in runs(mask[:, marker])]


def estimate_jitter(points: Array) -> Array:
    """Return the (N,) standard deviations of the white noise in (F, N, 3) points, in metres along an axis.

    Smooth motion all but vanishes from fourth differences, and their lower quartile is blind to spikes and impacts.
    """
    if len(points) >= FEWEST_JITTER_FRAMES:
        starts = np.unique(np.linspace(0, len(points) - FEWEST_JITTER_FRAMES, JITTER_SAMPLES).astype(int))
    else:
        starts = np.zeros(0, int)
    differences = sum(weight * points[starts + offset] for offset, weight in enumerate(FOURTH_DIFFERENCE))
    lower_quartiles = column_quantiles(np.linalg.norm(differences, axis=2), 0.25)
    return lower_quartiles / (LOWER_QUARTILE_OF_NORM * FOURTH_DIFFERENCE_GAIN)


def find_spikes(points: Array, jitters: Array) -> Array:
    """Return the (F, N) mask of samples that leap away from their track and back, for one frame or two."""
    last_frame = len(points) - 1
    thresholds = np.maximum(SPIKE_DISTANCE, SPIKE_SIGMAS * jitters)
    accelerations = vectors.length(np.diff(points, 2, axis=0))
    frames, markers = np.nonzero(accelerations > thresholds)  # each frame may be the last good one before a spike

    def samples(offset: int) -> Array:
        return points[(frames + offset).clip(0, last_frame), markers]

    mask = np.zeros(points.shape[:2], bool)
    for length in SPIKE_LENGTHS:
        inside = np.arange(1, length + 1)
        before = samples(0)
        after = samples(length + 1)
        velocities = (after - before) / (length + 1)
        straight = before[:, None] + velocities[:, None] * inside[:, None]
        suspects = np.stack([samples(offset) for offset in inside], axis=1)
        deviations = np.linalg.norm(suspects - straight, axis=2).min(axis=1)

        bends_in = np.linalg.norm(before - samples(-1) - velocities, axis=1)
        bends_out = np.linalg.norm(samples(length + 2) - after - velocities, axis=1)
        bends = np.fmin(bends_in, bends_out)
        is_spike = deviations > np.fmax(thresholds[markers], SPIKE_CONTRAST * length * bends)
        for offset in inside:
            mask[(frames[is_spike] + offset).clip(max=last_frame), markers[is_spike]] = True
    return mask


def find_fallen(residuals: Array, rate: float) -> Array:
    """Return the (F, N) mask of where a marker stays far from the body while most others fit.

    `residuals` is (F, N, 3) metres.
    """
    distances = np.linalg.norm(residuals, axis=2)
    others_fit = column_quantiles(distances.T, FITTING_SHARE) < FITTING_DISTANCE
    suspect = (distances > FALLING_DISTANCE) & others_fit[:, None]
    fewest_frames = max(2, round(FALLEN_SECONDS * rate))
    mask = np.zeros(distances.shape, bool)
    for fault in faults_from_mask("fell", suspect):
        far_frames = (distances[fault.frames, fault.marker] > FALLEN_DISTANCE).sum()
        if far_frames >= fewest_frames:
            mask[fault.frames, fault.marker] = True
    return mask


def find_slip(residuals: Array, rate: float) -> Fault | None:
    """Return the largest slip, if there is one: a sudden and lasting step in a marker's residual.

    `residuals` is (F, N, 3) metres in the body's rest axes, where a marker that sits still on the skin has a constant
    one. The fault covers the side of the step on which the marker is further from its place.
    """
    side_frames = max(3, round(SLIP_SECONDS * rate))
    # On one side of a slip or the other, the marker is at least half of the step from its place.
    peak_distances = column_quantiles(np.linalg.norm(residuals, axis=2), 0.98)
    largest_size = SLIP_DISTANCE
    slip = None
    for marker in np.flatnonzero(peak_distances > SLIP_DISTANCE / 2):
        seen_frames = np.flatnonzero(np.isfinite(residuals[:, marker, 0]))
        change = _find_change_point(residuals[seen_frames, marker], side_frames)
        if change is None or change.size <= largest_size:
            continue
        largest_size = change.size
        frame = int(seen_frames[change.first_after])
        if np.linalg.norm(change.after) > np.linalg.norm(change.before):
            slip = Fault("slipped", int(marker), frame, len(residuals) - 1)
        else:
            slip = Fault("slipped", int(marker), 0, frame - 1)
    return slip


class _ChangePoint(NamedTuple):
    first_after: int  # the index of the first value after the step
    before: Array  # (3,) the median of the values before it
    after: Array  # (3,)
    size: float


def _find_change_point(values: Array, side_length: int) -> _ChangePoint | None:
    """Return where the mean of (n, 3) values steps, if it does so cleanly, with `side_length` values on each side.

    The step is at the k that maximises the CUSUM statistic, ‖Σᵢ₌₁ᵏ (xᵢ − mean)‖² / (k (n − k)).
    """
    if len(values) <= 2 * side_length:
        return None
    counts = np.arange(1, len(values))
    cumulative_sums = (values - values.mean(axis=0)).cumsum(axis=0)[:-1]
    statistics = (cumulative_sums**2).sum(axis=1) / (counts * counts[::-1])
    split = int(statistics[side_length - 1 : -side_length].argmax()) + side_length
    before = np.median(values[:split], axis=0)
    after = np.median(values[split:], axis=0)
    size = np.linalg.norm(after - before)

    just_before = np.median(values[split - side_length : split], axis=0)
    just_after = np.median(values[split : split + side_length], axis=0)
    is_sudden = np.linalg.norm(just_after - just_before) > SLIP_SUDDENNESS * size
    scatter = max(_scatter(values[:split], before), _scatter(values[split:], after))
    if is_sudden and scatter < SLIP_SCATTER * size:
        return _ChangePoint(split, before, after, float(size))
    return None


def _scatter(values: Array, centre: Array) -> float:
    """Return the distance from the centre within which three quarters of the (n, 3) values lie."""
    return float(np.percentile(np.linalg.norm(values - centre, axis=1), 75))
