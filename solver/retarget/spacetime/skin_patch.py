"""A few points of a puppet's skin, ready to be posed many times."""

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ..puppet import Puppet


class SkinPatch:
    """P points, posed by linear blend skinning."""

    def __init__(self, puppet: Puppet, points: Array, weights: Array) -> None:
        """The (P, 3) points are at rest, and have (P, N) weights on the puppet's joints."""
        self.points = points
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self._joints = np.flatnonzero(self.weights.any(axis=0))
        levers = points - puppet.heads[self._joints, None]
        homogeneous = np.pad(levers, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        weighted = homogeneous * self.weights.T[self._joints, :, None]
        self._matrix = weighted.swapaxes(1, 2).reshape(-1, len(points))  # (joints × 4, P)
        self._mean = self._matrix.mean(axis=1)

        self.main_joint = int(self.weights.sum(axis=0).argmax())
        self.radius = float(length(points - puppet.heads[self.main_joint]).max())

    def posed(self, rotations: Array, heads: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the (n, 3, P) points in those rows of the joints' (F, N, 3, 3) rotations and (F, N, 3) heads."""
        return (self._transforms(rotations, heads)[:, rows] @ self._matrix).swapaxes(0, 1)

    def centres(self, rotations: Array, heads: Array) -> Array:
        """Return the (F, 3) means of those points."""
        return (self._transforms(rotations, heads) @ self._mean).T

    def _transforms(self, rotations: Array, heads: Array) -> Array:
        """Return the (3, F, joints × 4) rows of the matrices [rotation | head] of the joints that carry it."""
        transforms = np.empty((3, len(self._joints), 4, len(heads)))
        for place, joint in enumerate(self._joints):
            transforms[:, place, :3] = rotations[:, joint].transpose(1, 2, 0)
            transforms[:, place, 3] = heads[:, joint].T
        return transforms.reshape(3, len(self._matrix), len(heads)).swapaxes(1, 2)
