"""Points joined from frame to frame for as long as they are surely the same marker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array

JITTER = 0.012  # metres by which a marker may miss its predicted place at any rate
ACCELERATION = 150.0  # m/s²
SPEED = 4.0  # m/s, of a point that has only just appeared
FURTHEST = 0.12  # metres from the predicted place, however slow the rate
RIVAL_FACTOR = 2.0  # how much further the next candidate must be, unless the file has linked the two points
NOWHERE = 1e4  # metres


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


def link(points: Array, rate: float, kinds: Array) -> Cloud:
    """From (F, C, 3) metres, NaN where unseen. Only points of the same (F, C) kind are linked."""
    seen = np.isfinite(points[..., 0])
    counts = seen.sum(axis=1)
    columns = np.argsort(~seen, axis=1, kind="stable")[:, : counts.max()]
    rows = np.arange(len(points))[:, None]
    packed, kinds = np.where(seen[rows, columns, None], points[rows, columns], np.nan), kinds[rows, columns]
    steps = np.linalg.norm(np.diff(points[:2000], axis=0), axis=2)
    tracked = (steps < FURTHEST).sum() > 2 * (steps >= FURTHEST).sum()
    gates = np.minimum(JITTER + ACCELERATION / rate**2 + np.array([SPEED / rate, 0]), FURTHEST) ** 2

    ids, total = np.full(columns.shape, -1), 0
    before, velocities, moving = np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, int)
    for frame, count in enumerate(counts):
        now, own = packed[frame, :count].astype(float), np.arange(count)
        linked, earlier = np.zeros(count, bool), own
        if count and len(before):
            expected = before + velocities
            squares = (now * now).sum(axis=1)[:, None] - 2 * now @ expected.T + (expected * expected).sum(axis=1)
            squares[kinds[frame, :count, None] != kinds[frame - 1, : len(before)]] = NOWHERE
            filed = tracked & (columns[frame, :count, None] == columns[frame - 1, : len(before)])
            ranked = np.where(filed, squares / RIVAL_FACTOR**4, squares).clip(0)
            earlier = ranked.argmin(axis=1)
            bound = ranked[own, earlier] * RIVAL_FACTOR**2 + 1e-10
            rivals = (ranked <= bound[:, None]).sum(axis=1) + (ranked[:, earlier] <= bound).sum(axis=0)
            linked = (rivals == 2) & (squares[own, earlier] < gates[moving[earlier]])
        ids[frame, :count][linked] = ids[frame - 1, earlier[linked]]
        ids[frame, :count][~linked] = total + np.arange(count - linked.sum())
        velocities = np.zeros((count, 3))
        velocities[linked] = now[linked] - before[earlier[linked]]
        before, moving, total = now, linked.astype(int), total + count - linked.sum()
    return Cloud(packed.astype(np.float32), columns, ids, rate)
