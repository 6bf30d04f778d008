"""Find the samples that say nothing true of the body: spikes, and markers that slipped or fell off."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array
from ..geometry.filters import runs

SPIKE, JITTERS = 0.025, 8.0  # a spike stands out by these metres, and by so many times its marker's jitter
FALLEN, FALLEN_SECONDS = 0.08, 0.25  # metres from its place on the body
SLIPPED, SLIP_SECONDS = 0.02, 1.0  # metres, between stretches of at least this length
SLIP_SCATTER = 0.3  # of a slip's size: how far the marker may usually be from its places before and after


@dataclass(frozen=True)
class Fault:
    kind: str  # "spike", "fell" or "slipped"
    marker: int
    first: int  # frames, from zero
    last: int


def jitter(points: Array) -> Array:
    """(N,) metres of white noise along each axis of (F, N, 3) points, by fourth differences, which motion lacks."""
    starts = np.unique(np.linspace(0, len(points) - 5, 600).astype(int)) if len(points) >= 5 else np.zeros(0, int)
    sizes = np.linalg.norm(sum(k * points[starts + n] for n, k in enumerate((1, -4, 6, -4, 1))), axis=2)
    return _quantile(sizes, 0.25) / (1.1 * np.sqrt(70))


def spikes(points: Array, jitters: Array) -> Array:
    """(F, N) the samples that leap away and back, for one frame or two."""
    found, steps = np.zeros(points.shape[:2], bool), np.diff(points, axis=0)
    least = np.maximum(SPIKE, JITTERS * jitters)
    frames, markers = np.nonzero(np.linalg.norm(np.diff(steps, axis=0), axis=2) > least)
    around = points[(frames[:, None] + np.arange(-2, 6)).clip(0, len(points) - 1), markers[:, None]]
    for length in (2, 1):
        before, after = around[:, 2] - around[:, 1], around[:, 4 + length] - around[:, 3 + length]
        through = (around[:, 3 + length] - around[:, 2]) / (length + 1)
        line = around[:, 2:3] + through[:, None] * np.arange(1, length + 1)[:, None]
        away = np.linalg.norm(around[:, 3 : 3 + length] - line, axis=2).min(axis=1)
        bends = np.fmin(*(np.linalg.norm(each - through, axis=1) for each in (before, after)))
        leaps = away > np.fmax(least[markers], 3 * length * bends)
        for offset in range(1, length + 1):
            found[(frames[leaps] + offset).clip(max=len(points) - 1), markers[leaps]] = True
    return found


def stretches(kind: str, marked: Array) -> list[Fault]:
    """Of (F, N) samples."""
    return [Fault(kind, int(n), *run) for n in np.flatnonzero(marked.any(axis=0)) for run in runs(marked[:, n])]


def fallen(misses: Array, rate: float) -> Array:
    """(F, N) where a marker is long far from the body, from its (F, N, 3) misses, while most others fit."""
    sizes, length = np.linalg.norm(misses, axis=2), max(2, round(FALLEN_SECONDS * rate))
    alone = (sizes > FALLEN / 2) & (_quantile(sizes.T, 0.8) < FALLEN / 3)[:, None]
    found = np.zeros(sizes.shape, bool)
    for fault in stretches("fell", alone):
        frames = slice(fault.first, fault.last + 1)
        found[frames, fault.marker] = (sizes[frames, fault.marker] > FALLEN).sum() >= length
    return found


def slip(misses: Array, rate: float) -> tuple[int, int, int] | None:
    """The marker whose (F, N, 3) misses, in the body's own axes, most plainly step from one value to another; and
    the first and last frame of the side that is further from its place.
    """
    best, found, length = SLIPPED, None, max(3, round(SLIP_SECONDS * rate))
    for marker in np.flatnonzero(_quantile(np.linalg.norm(misses, axis=2), 0.98) > SLIPPED / 2):
        frames = np.flatnonzero(np.isfinite(misses[:, marker, 0]))
        if len(frames) < 2 * length + 1:
            continue
        own, counts = misses[frames, marker], np.arange(1, len(frames))
        sums = (own - own.mean(axis=0)).cumsum(axis=0)[:-1]
        merits = (sums**2).sum(axis=1) / (counts * counts[::-1])
        split = int(merits[length - 1 : -length].argmax()) + length
        sides = [np.median(part, axis=0) for part in (own[:split], own[split:])]
        size, near = np.linalg.norm(sides[1] - sides[0]), sliding_window_view(own, 2 * length, axis=0)[split - length]
        sudden = np.linalg.norm(np.median(near[:, length:], axis=1) - np.median(near[:, :length], axis=1)) > 0.7 * size
        scatter = max(np.percentile(np.linalg.norm(p - s, axis=1), 75) for p, s in zip(np.split(own, [split]), sides))
        if sudden and scatter < SLIP_SCATTER * size and size > best:
            later = np.linalg.norm(sides[1]) > np.linalg.norm(sides[0])
            best, found = (
                float(size),
                (int(marker), *((int(frames[split]), len(misses) - 1) if later else (0, int(frames[split]) - 1))),
            )
    return found


def _quantile(values: Array, share: float) -> Array:
    """(N,) of (F, N) values, without NaN; zero for a column of nothing else."""
    counts = np.isfinite(values).sum(axis=0)
    ordered = np.sort(np.r_[values, np.full((1, values.shape[1]), np.nan, values.dtype)], axis=0)
    return np.nan_to_num(ordered[(share * (counts - 1)).astype(int).clip(0), np.arange(values.shape[1])])
