"""A cloud of points in tracklets: stretches over which a point is surely the same marker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array


@dataclass(frozen=True, eq=False)
class Cloud:
    """F frames of at most N points, seen ones first, in T tracklets."""

    points: Array  # (F, N, 3) metres, NaN as padding
    columns: Array  # (F, N) where the take has each point
    ids: Array  # (F, N) each point's tracklet; -1 as padding
    rate: float

    @cached_property
    def seen(self) -> Array:
        return self.ids >= 0

    @cached_property
    def lengths(self) -> Array:
        """(T,) frames."""
        return np.bincount(self.ids[self.seen])

    @cached_property
    def order(self) -> Array:
        """Flat indices of all seen points, tracklet by tracklet and in time within each."""
        return np.argsort(self.ids.ravel(), kind="stable")[(~self.seen).sum() :]

    @cached_property
    def firsts(self) -> Array:
        """(T,) the flat index of each tracklet's first point."""
        return self.order[self.lengths.cumsum() - self.lengths]

    @cached_property
    def starts(self) -> Array:
        """(T,) frames."""
        return self.firsts // self.ids.shape[1]

    @cached_property
    def travels(self) -> Array:
        """(T,) metres across the box that holds each tracklet."""
        points, begins = self.points.reshape(-1, 3)[self.order], self.lengths.cumsum() - self.lengths
        return np.linalg.norm(np.maximum.reduceat(points, begins) - np.minimum.reduceat(points, begins), axis=1)

    @cached_property
    def _begun(self) -> tuple[Array, Array]:
        """The (T,) tracklets in the order of their starts, and how many have begun by the end of each of F frames."""
        return np.argsort(self.starts, kind="stable"), np.bincount(self.starts, minlength=len(self.ids)).cumsum()

    def beside(self, tracklet: int) -> Array:
        """The tracklets that share a frame with it, and itself."""
        (by_start, counts), start = self._begun, self.starts[tracklet]
        later = by_start[counts[start] : counts[start + self.lengths[tracklet] - 1]]
        return np.concatenate([self.ids[start][self.seen[start]], later])

    def spread(self, values: Array, padding: float = -1) -> Array:
        """(T,) values as (F, N)."""
        return np.append(values, np.array(padding, values.dtype))[self.ids]

    def cut(self, before: Array) -> "Cloud":
        """With new tracklets from the places `before` of `order`."""
        begins = np.diff(self.ids.ravel()[self.order], prepend=-1) > 0
        begins[before] = True
        ids = self.ids.copy()
        ids.ravel()[self.order] = begins.cumsum() - 1
        return replace(self, ids=ids)
