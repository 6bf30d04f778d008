"""The labelling while it is worked out: which tracklet is which marker of which performer, and how surely."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arrays import Array
from .assignment import assign_tracklets
from .file_labels import FileLabels
from .marker_set import Marker, MarkerSet
from .swaps.label_support import breaks_shape
from .tracklets import Cloud

# A label in the file is overruled only where its points break the shape that it keeps elsewhere, and then only for a
# marker that fits plainly better, or by a point that does.
RELABELLING_PENALTY = 6.0  # log odds that a tracklet with a label loses for every other marker
LEAST_OWN_LABEL_SCORE = 0.5  # log odds for its own; above zero, so that a poor fit alone does not make it a ghost
PINNED_SCORE = 1000.0  # log odds that no evidence comes near


class LabelState:
    def __init__(self, cloud: Cloud, file_labels: FileLabels, marker_sets: list[MarkerSet]) -> None:
        self.cloud = cloud
        self.file_labels = file_labels
        self.marker_sets = marker_sets
        self.margins = np.zeros(cloud.tracklets.shape, np.float32)  # (F, N) log odds over each point's next choice

    def all_markers(self) -> list[Marker]:
        return [marker for marker_set in self.marker_sets for marker in marker_set.markers]

    def point_markers(self) -> Array:
        """Return each point's (F, N) index into `all_markers`, or -1."""
        indices = np.full(self.cloud.tracklets.shape, -1)
        first = 0
        for marker_set in self.marker_sets:
            indices = np.where(marker_set.point_markers >= 0, first + marker_set.point_markers, indices)
            first += len(marker_set.markers)
        return indices

    def free_tracklets(self) -> Array:
        """Return the (T,) mask of the tracklets that have no marker and no label, and are not pinned as ghosts."""
        has_marker = self.cloud.per_tracklet(self.point_markers()) >= 0
        has_label = self.cloud.per_tracklet(self.file_labels.columns) >= 0
        is_pinned = self.cloud.per_tracklet(self.file_labels.pinned)
        return ~(has_marker | has_label | is_pinned)

    def assign(self, scores: Sequence[Array], weights: Array) -> None:
        """Assign all the tracklets anew, by these scores and by the file's labels.

        `scores` has (T, K) log odds for each marker set, with -inf for a marker that is to get no points. `weights` is
        (T,) how much evidence is behind them.
        """
        all_scores = np.concatenate(scores, axis=1)
        is_own_label = self._own_labels()
        is_fixed = self.cloud.per_tracklet(self.file_labels.pinned)
        markers, margins = self._assigned(all_scores, weights, is_own_label, is_fixed)

        # A label is checked against its neighbours only if it is at stake, which spares a clean take the cost.
        may_keep = (is_own_label & (all_scores > -np.inf)).any(axis=1)
        keeps = (is_own_label & (markers[:, None] == np.arange(all_scores.shape[1]))).any(axis=1)
        has_label = self.cloud.per_tracklet(self.file_labels.columns) >= 0
        if (has_label & ~keeps & (may_keep | (markers >= 0))).any():
            is_sound = has_label & ~self._breaking_tracklets()
            all_scores[is_sound & ~may_keep] = -np.inf
            markers, margins = self._assigned(all_scores, weights, is_own_label, is_fixed | (is_sound & may_keep))

        self.margins = self.cloud.per_point(margins.astype(np.float32), 0)
        first = 0
        for marker_set in self.marker_sets:
            end = first + len(marker_set.markers)
            is_own = (markers >= first) & (markers < end)
            marker_set.point_markers = self.cloud.per_point(np.where(is_own, markers - first, -1))
            first = end

    def _own_labels(self) -> Array:
        """Return the (T, K) mask of the marker whose label each tracklet has, among all markers."""
        marker_columns = np.array([marker.column for marker in self.all_markers()], int)
        tracklet_columns = self.cloud.per_tracklet(self.file_labels.columns)[:, None]
        return (tracklet_columns >= 0) & (tracklet_columns == marker_columns)

    def keep_only_performers(self) -> None:
        """Drop the marker sets that have too few points to be a body."""
        self.marker_sets = [marker_set for marker_set in self.marker_sets if marker_set.is_performer()]

    def _assigned(self, scores: Array, weights: Array, is_own_label: Array, is_fixed: Array) -> tuple[Array, Array]:
        """Assign by (T, K) scores that are biased towards the tracklets' own labels. The (T,) fixed ones keep those."""
        has_label = self.cloud.per_tracklet(self.file_labels.columns) >= 0
        biased = scores.copy()
        biased[has_label] -= RELABELLING_PENALTY
        own_scores = scores[is_own_label]
        biased[is_own_label] = np.where(own_scores > -np.inf, own_scores.clip(LEAST_OWN_LABEL_SCORE), -np.inf)
        biased[is_fixed] = np.where(is_own_label[is_fixed], PINNED_SCORE, -np.inf)
        return assign_tracklets(self.cloud, biased, np.where(is_fixed, weights.max(), weights))

    def _breaking_tracklets(self) -> Array:
        """Return the (T,) mask of the tracklets that break their label's shape in most of their frames."""
        counts = np.bincount(self.cloud.tracklets[self._breaking_points], minlength=self.cloud.tracklet_count)
        return 2 * counts > self.cloud.lengths

    @cached_property
    def _breaking_points(self) -> Array:
        return breaks_shape(self.cloud, self.file_labels.columns)
