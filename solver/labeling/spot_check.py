"""Confirm the labels of a long take on a share of its frames, since most labelled takes need no change."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..capture.preparation import Recognised
from ..capture.take import Take
from .labelling import Labelling

LONGEST_STRIDE = 3  # frames; a fault that falls between those that are checked is a spike, which tracking leaves out
LEAST_RATE = 40.0  # Hz of the checked frames, so that their points can still be linked
FEWEST_FRAMES = 3000  # a shorter take is labelled in a moment anyway


def confirmed_labelling(recognised: Recognised, label: Callable[[Recognised], Labelling]) -> Labelling | None:
    """Return the take's own labelling if `label` changes nothing in evenly spaced frames of it, and otherwise None.

    A take that has any point without a layout's label is not tried, as that point may be a marker for a moment.
    """
    take = recognised.take
    stride = min(LONGEST_STRIDE, int(take.rate / LEAST_RATE))
    matched = {name for match in recognised.matches for name in match.labels}
    if stride < 2 or len(take.points) < FEWEST_FRAMES or take.confidence is not None or matched != set(take.labels):
        return None
    sample = replace(take, points=take.points[::stride], rate=take.rate / stride)
    labelling = label(replace(recognised, take=sample))
    if labelling.warnings or not _is_same(labelling.take, sample):
        return None
    return replace(labelling, take=replace(take, confidence=take.seen.astype(np.float32)))


def _is_same(labelled: Take, sample: Take) -> bool:
    return labelled.labels == sample.labels and np.array_equal(labelled.points, sample.points, equal_nan=True)
