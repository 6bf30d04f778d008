"""A take's points in tracklets: runs of consecutive frames over which a point is surely the same marker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..geometry.vectors import dot


@dataclass(frozen=True, eq=False)
class Cloud:
    """F frames of at most N points, in T tracklets. In each frame the seen points come first, and padding follows."""

    points: Array  # (F, N, 3) metres; NaN as padding
    columns: Array  # (F, N) the take's column that each point is from
    tracklets: Array  # (F, N) each point's tracklet; -1 as padding
    rate: float  # frames a second

    @cached_property
    def seen(self) -> Array:
        """The (F, N) mask of the points that are not padding."""
        return self.tracklets >= 0

    @cached_property
    def lengths(self) -> Array:
        """The (T,) number of frames in each tracklet."""
        return np.bincount(self.tracklets[self.seen])

    @property
    def tracklet_count(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Array:
        """The (T,) first frame of each tracklet."""
        return self._first_points // self.tracklets.shape[1]

    @cached_property
    def extents(self) -> Array:
        """The (T,) diagonal of each tracklet's bounding box, in metres."""
        points = self.in_tracklet_order(self.points)
        highest = np.maximum.reduceat(points, self._offsets)
        lowest = np.minimum.reduceat(points, self._offsets)
        return np.linalg.norm(highest - lowest, axis=1)

    @cached_property
    def wanders(self) -> Array:
        """The (T,) root mean square of each tracklet's motion about its middle, in metres and without its jitter.

        wander² = mean ‖x − mean x‖² − mean ‖Δx‖² / 2, since white noise puts twice its variance into the steps Δx.
        """
        points = self.in_tracklet_order(self.points)
        offsets = points - points[self._offsets].repeat(self.lengths, axis=0)  # from the start, for precision
        steps = np.diff(offsets, axis=0, prepend=offsets[:1])
        steps[self._offsets] = 0
        middles = np.add.reduceat(offsets, self._offsets) / self.lengths[:, None]
        squares = np.add.reduceat(dot(offsets, offsets) - dot(steps, steps) / 2, self._offsets) / self.lengths
        return np.sqrt((squares - dot(middles, middles)).clip(0))

    def per_point(self, values: Array, padding: float = -1) -> Array:
        """Return (T,) values of the tracklets as (F, N) values of their points."""
        padded = np.append(values, np.array(padding, values.dtype))  # an index of -1 takes the padding
        return padded[self.tracklets]

    def per_tracklet(self, values: Array) -> Array:
        """Return, of (F, N) values of the points, the (T,) values of each tracklet's first point."""
        return values.ravel()[self._first_points]

    def in_tracklet_order(self, values: Array) -> Array:
        """Return (F, N, ...) values as one sequence of the seen points, tracklet by tracklet and each in time."""
        return values.reshape(-1, *values.shape[2:])[self._order]

    def overlapping(self, tracklet: int) -> Array:
        """Return the tracklets that share a frame with this one, which is among them."""
        first = self.starts[tracklet]
        last = first + self.lengths[tracklet] - 1
        present_at_start = self.tracklets[first][self.seen[first]]
        starting_later = self._by_start[self._started_counts[first] : self._started_counts[last]]
        return np.concatenate([present_at_start, starting_later])

    def cut(self, positions: Array) -> "Cloud":
        """Return the cloud with a new tracklet beginning at each of these positions of `in_tracklet_order`."""
        begins = np.diff(self.in_tracklet_order(self.tracklets), prepend=-1) > 0
        begins[positions] = True
        tracklets = self.tracklets.copy()
        tracklets.ravel()[self._order] = begins.cumsum() - 1
        return replace(self, tracklets=tracklets)

    def with_only(self, is_kept: Array) -> tuple["Cloud", Array]:
        """Return the cloud of the tracklets in a (T,) mask, and the place in its frame that each of its points had."""
        kept = self.per_point(is_kept, False)
        slots = np.argsort(~kept, axis=1, kind="stable")[:, : kept.sum(axis=1).max()]
        rows = np.arange(len(slots))[:, None]
        tracklets = self.per_point(np.where(is_kept, is_kept.cumsum() - 1, -1))[rows, slots]
        points = np.where(tracklets[..., None] >= 0, self.points[rows, slots], np.nan)
        return Cloud(points, self.columns[rows, slots], tracklets, self.rate), slots

    @cached_property
    def _order(self) -> Array:
        """The flat indices of the seen points, tracklet by tracklet and each in time."""
        padding_count = (~self.seen).sum()  # the padding's -1 sorts first
        return np.argsort(self.tracklets.ravel(), kind="stable")[padding_count:]

    @cached_property
    def _offsets(self) -> Array:
        """The (T,) position in `_order` at which each tracklet begins."""
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def _first_points(self) -> Array:
        """The (T,) flat index of each tracklet's first point."""
        return self._order[self._offsets]

    @cached_property
    def _by_start(self) -> Array:
        """The (T,) tracklets in the order of their first frames."""
        return np.argsort(self.starts, kind="stable")

    @cached_property
    def _started_counts(self) -> Array:
        """The (F,) number of tracklets that start in each frame or before it."""
        return np.bincount(self.starts, minlength=len(self.tracklets)).cumsum()
