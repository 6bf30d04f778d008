"""A sparse voxel grid, which says in which occupied cube a point lies.

Rays ask this of millions of points in a solve. A k-d tree's search for the nearest sample makes them several times
as slow as this one binary search.
"""

from itertools import product

import numpy as np

from ..arrays import Array

AXIS_STRIDES = np.array([1 << 42, 1 << 21, 1])  # pack a voxel's three coordinates into one key, at 21 bits each


class VoxelHash:
    def __init__(self, points: Array, size: float, dilated: bool = False) -> None:
        """Occupy the voxels, `size` metres wide, of (N, 3) points. If `dilated`, also the 26 around each of those."""
        self._size = size
        keys, first_points = np.unique(self._keys_of(points), return_index=True)
        if dilated:
            neighbours = np.array(list(product((-1, 0, 1), repeat=3))) @ AXIS_STRIDES
            keys, sources = np.unique(keys[:, None] + neighbours, return_index=True)
            first_points = first_points[sources // len(neighbours)]
        self._keys = keys  # sorted
        self._first_points = first_points

    def look_up(self, queries: Array) -> tuple[tuple[Array, ...], Array]:
        """Find the (..., 3) queries that lie in an occupied voxel.

        Return their indices, as `np.nonzero` does, and for each the index of a point that occupies its voxel.
        """
        if not len(self._keys):
            return np.nonzero(np.zeros(queries.shape[:-1], bool)), self._first_points
        keys = self._keys_of(queries)
        slots = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        hits = np.nonzero(self._keys[slots] == keys)
        return hits, self._first_points[slots[hits]]

    def _keys_of(self, points: Array) -> Array:
        return np.floor(points / self._size).astype(np.int64) @ AXIS_STRIDES
