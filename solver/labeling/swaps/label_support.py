"""Tell which points have earned their labels, by keeping the shape that those have in most of the take."""

import numpy as np

from ...arrays import Array
from ..tracklets import Cloud
from .tracks import MOST_LABELS, LabelTracks


def breaks_shape(cloud: Cloud, columns: Array) -> Array:
    """Return the (F, N) mask of the points that fit under half of the measures between their label and its neighbours.

    `columns` is (F, N): the column whose label each point has, or -1.
    """
    frames, points = np.nonzero(columns >= 0)
    used_columns, labels = np.unique(columns[frames, points], return_inverse=True)
    is_broken = np.zeros(columns.shape, bool)
    if len(used_columns) <= MOST_LABELS:
        by_label = np.full((len(columns), len(used_columns), 3), np.nan, np.float32)
        by_label[frames, labels] = cloud.points[frames, points]
        tracks = LabelTracks(by_label, np.zeros(by_label.shape[:2], bool), cloud.rate)
        fits, misfits = tracks.rigidity().support(by_label)
        is_broken[frames, points] = (misfits > fits)[frames, labels]
    return is_broken
