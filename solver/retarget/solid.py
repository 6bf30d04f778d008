"""The space that a character fills, as voxels. Its meshes may be open, overlap, or lie in separate parts."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..arrays import Array

MARGIN = 4  # voxels


@dataclass(frozen=True, eq=False)
class Solid:
    """N voxels are filled."""

    grid: Array  # (X, Y, Z)
    corner: Array  # (3,) the centre of the first voxel
    step: float

    @staticmethod
    def of(vertices: Array, triangles: Array, step: float) -> "Solid":
        """A voxel is inside if it meets the surface in five of the six directions."""
        corner = (np.floor(vertices.min(axis=0) / step) - MARGIN) * step
        corners = (vertices[triangles] - corner) / step
        shell = np.zeros(corners.max(axis=(0, 1)).astype(int) + MARGIN + 2, bool)
        longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        cuts = 2 ** np.ceil(np.log2((1.5 * longest).clip(1))).astype(int)
        for count in np.unique(cuts):
            shares = np.array([(a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a)]) / count
            shell[tuple((shares @ corners[cuts == count]).round().astype(int).reshape(-1, 3).T)] = True
        walls = np.zeros(shell.shape, np.uint8)
        for axis in range(3):
            walls += np.logical_or.accumulate(shell, axis)
            walls += np.flip(np.logical_or.accumulate(np.flip(shell, axis), axis), axis)
        return Solid(walls >= 5, corner, step)

    def grown(self) -> "Solid":
        return replace(self, grid=_grown(self.grid))

    def without_sheets(self) -> "Solid":
        """Without what is under three voxels thick, such as a cape."""
        return replace(self, grid=_grown(_grown(~_grown(~self.grid))) & self.grid)

    @cached_property
    def points(self) -> Array:
        """(N, 3)"""
        return self.corner + self.step * np.argwhere(self.grid)

    @cached_property
    def _numbers(self) -> Array:
        """(X, Y, Z) each voxel's place among the filled ones, or -1."""
        return np.where(self.grid, self.grid.cumsum(dtype=np.int32).reshape(self.grid.shape) - 1, -1).astype(np.int32)

    @cached_property
    def _neighbours(self) -> Array:
        """(N, 27), with -1 for those that are empty."""
        strides = np.array(self._numbers.strides) // self._numbers.itemsize
        offsets = np.array(list(product((-1, 0, 1), repeat=3))) @ strides
        return self._numbers.ravel().take(np.flatnonzero(self.grid)[:, None] + offsets, mode="clip")

    def steps_from(self, sources: Array) -> Array:
        """(N,) from any of the (S,) voxels, through the solid; infinite where there is no way."""
        steps = np.append(np.full(len(self.points), np.inf), 0)
        front, count = sources, 0
        while len(front):
            steps[front], count = count, count + 1
            around = self._neighbours[front].ravel()
            front = np.unique(around[steps[around] == np.inf])
        return steps[:-1]

    def blurred(self, values: Array, rounds: int) -> Array:
        """(N, K) values, within the solid."""
        faces = self._neighbours[:, [4, 10, 12, 14, 16, 22]]
        faces = np.where(faces < 0, np.arange(len(faces))[:, None], faces)
        for _ in range(rounds):
            values = (values + sum(values[column] for column in faces.T)) / np.float32(7)
        return values

    def sample(self, values: Array, places: Array) -> Array:
        """(N, K) values, blended from the filled voxels around each of (V, 3) places on the surface."""
        cells, within = np.divmod((places - self.corner) / self.step, 1)
        sums, weights = np.zeros((len(places), values.shape[1])), np.zeros((len(places), 1))
        for corner in product((0, 1), repeat=3):
            numbers = self._numbers[tuple((cells.astype(int) + corner).T)]
            share = (np.where(corner, within, 1 - within).prod(axis=1) * (numbers >= 0))[:, None]
            sums, weights = sums + share * values[numbers], weights + share
        return sums / weights.clip(1e-12)


def _grown(grid: Array) -> Array:
    return np.logical_or.reduce([grid, *(np.roll(grid, shift, axis) for axis in range(3) for shift in (-1, 1))])
