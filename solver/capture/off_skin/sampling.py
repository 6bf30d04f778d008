"""A few frames of a take, which are enough to see how its points lie to each other."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...geometry.filters import evenly_spaced, well_seen_frames
from ...geometry.vectors import length
from ..take import Take

SAMPLE_FRAMES = 32  # twice the fewest in which `dependent_points` trusts a relation, so that gaps leave enough


def sample_of(take: Take) -> Take:
    """Return some of the well-seen frames, in double precision."""
    frames = evenly_spaced(well_seen_frames(take.seen), SAMPLE_FRAMES)
    return replace(take, points=take.points[frames].astype(float), confidence=None)


def median_lengths(offsets: Array) -> Array:
    """Return the (...) median lengths of (S, ..., 3) vectors; infinite for one that is always NaN."""
    return np.ma.median(np.ma.masked_invalid(length(offsets)), axis=0).filled(np.inf)


def distances_from(sample: Take, label: str) -> dict[str, float]:
    """Return the median distance from that point to each one, in the sample's units."""
    return dict(zip(sample.labels, median_lengths(sample.points - sample.select((label,)).points).tolist()))
