"""A few frames of a take, which are enough to see how its points lie to each other."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ..take import Take

SAMPLE_FRAMES = 32


def sample_of(take: Take) -> Take:
    """Return evenly spaced frames in double precision, among those that show half as many points as the fullest."""
    counts = take.seen.sum(axis=1)
    full = np.flatnonzero(counts >= counts.max() / 2)
    frames = full[np.unique(np.linspace(0, len(full) - 1, SAMPLE_FRAMES).astype(int))]
    return replace(take, points=take.points[frames].astype(float), confidence=None)


def median_lengths(offsets: Array) -> Array:
    """Return the (...) median lengths of (S, ..., 3) vectors; infinite for one that is always NaN."""
    return np.ma.median(np.ma.masked_invalid(length(offsets)), axis=0).filled(np.inf)


def distances_from(sample: Take, label: str) -> dict[str, float]:
    """Return the median distance from that point to each one, in the sample's units."""
    return dict(zip(sample.labels, median_lengths(sample.points - sample.select((label,)).points).tolist()))
