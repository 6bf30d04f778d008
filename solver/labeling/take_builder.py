"""Build a labelled take from the points of another, without moving, adding or losing any."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..capture.recognition import NO_LABEL, anonymous_labels, without_subject
from ..capture.take import PINNED, Take

CONFIDENCE_DECIMALS = 2


class _OutputColumn(NamedTuple):
    origin: int  # the input's column that had its label, or -1 if the label is new
    sources: Array  # (F,) the input's column that its point is from in each frame, or -1
    confidence: Array  # (F,)


class TakeBuilder:
    """Collects a column for each marker. The points that no marker takes stay in columns of their own."""

    def __init__(self, take: Take) -> None:
        self.labels = list(take.labels)  # of the input's columns, as they are called in the output
        self._take = take
        self._anonymous = anonymous_labels(take)
        self._is_left = take.seen.copy()  # (F, C) the points that no marker has taken
        self._is_released = np.zeros(len(take.labels), bool)
        self._markers: dict[str, _OutputColumn] = {}

    def release(self, columns: list[int]) -> None:
        """Make ghosts of the points that are still left in these columns at the end, because markers own the labels."""
        self._is_released[columns] = True

    def add_marker(self, label: str, origin: int, sources: Array, confidence: Array) -> None:
        """Add a column with the points of the input's (F,) `sources`. `origin` had its label, or is -1."""
        self._markers[label] = _OutputColumn(origin, sources, confidence)
        is_seen = sources >= 0
        self._is_left[is_seen, sources[is_seen]] = False
        if origin >= 0:
            self.labels[origin] = label

    def untouched_labels(self) -> list[str]:
        """Return the input's labels that mean something, and whose points no marker has taken."""
        is_untouched = ~self._is_released & (self._is_left == self._take.seen).all(axis=0)
        labels = zip(self._take.labels, is_untouched)
        return [label for label, untouched in labels if untouched and label not in self._anonymous]

    def leftover_labels(self, points: Array) -> list[str]:
        """Return the output's labels of the leftovers that are mostly in an (F, C) mask of the input's points."""
        is_mostly = 2 * (self._is_left & points).sum(axis=0) > self._is_left.sum(axis=0)
        return [label for label, column in self._leftover_columns().items() if is_mostly[column.origin]]

    def overruled_labels(self) -> list[str]:
        """Return the labels that have lost a point that the input gave them."""
        seen = self._take.seen
        return [
            label
            for label, column in self._markers.items()
            if column.origin >= 0 and (seen[:, column.origin] & (column.sources != column.origin)).any()
        ]

    def build(self) -> Take:
        take = self._take
        leftovers = self._leftover_columns()
        columns = self._markers | leftovers

        def position(label: str) -> tuple[bool, int]:
            """Sort the file's own labels first and in their order, then the new ones, and then the ghosts."""
            is_ghost = label in leftovers and bool(NO_LABEL.fullmatch(label))
            origin = columns[label].origin
            return is_ghost, origin if origin >= 0 else len(take.labels)

        labels = tuple(sorted(columns, key=position))
        origins = np.array([columns[label].origin for label in labels])
        sources = np.stack([columns[label].sources for label in labels], axis=1)
        new_confidence = np.stack([columns[label].confidence for label in labels], axis=1)
        rows = np.arange(len(sources))[:, None]
        is_seen = sources >= 0
        points = take.points.reshape(-1, 3).take(rows * len(take.labels) + sources, axis=0)  # faster than indexing
        points[~is_seen] = np.nan

        # A point keeps the confidence that it had if it keeps its label, or if the user pinned it.
        old_confidence = np.ones(sources.shape) if take.confidence is None else take.confidence[rows, sources]
        keeps_confidence = (sources == origins) | (old_confidence == PINNED)
        confidence = np.where(keeps_confidence, old_confidence, new_confidence) * is_seen
        confidence = confidence.round(CONFIDENCE_DECIMALS).astype(np.float32)
        return replace(take, labels=labels, points=points, confidence=confidence)

    def _leftover_columns(self) -> dict[str, _OutputColumn]:
        """Return a column for what is left of each of the input's, under its old label or a ghost's."""
        taken = set(self.labels)
        ghost_labels = (f"*{number}" for number in count() if f"*{number}" not in taken)
        leftovers = {}
        for origin in np.flatnonzero(self._is_left.any(axis=0)).tolist():
            label = next(ghost_labels) if self._has_lost_label(origin) else self.labels[origin]
            sources = np.where(self._is_left[:, origin], origin, -1)
            leftovers[label] = _OutputColumn(origin, sources, np.ones(len(sources)))
        return leftovers

    def _has_lost_label(self, column: int) -> bool:
        label = self.labels[column]
        if self._is_released[column] or label in self._markers:
            return True
        # Once markers have been found, what is left of a numbered series such as Channel7 is ghosts.
        is_in_series = label in self._anonymous and not NO_LABEL.fullmatch(without_subject(label))
        return is_in_series and bool(self._markers)
