"""Lengths, directions and sampling of vectors."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ..arrays import Array

UP = np.array([0.0, 0, 1])


def unit(vectors: Array) -> Array:
    """Return (..., N) vectors scaled to length one. A zero vector stays zero."""
    return vectors / np.maximum(length(vectors)[..., None], 1e-12)


def length(vectors: Array) -> Array:
    """Return the lengths of (..., N) vectors, several times as fast as numpy's norm does."""
    return np.sqrt(dot(vectors, vectors))


def dot(left: Array, right: Array) -> Array:
    """Return the dot products of (..., N) vectors."""
    return np.einsum("...a,...a->...", left, right)


def cross(left: Array, right: Array) -> Array:
    """Return the cross products of (..., 3) vectors. Unlike numpy's, they keep their factors' order in memory."""
    following = [1, 2, 0]
    return (left * right[..., following] - left[..., following] * right)[..., following]


@cache
def directions(count: int) -> Array:
    """Return (count, 3) unit vectors on a Fibonacci sphere: evenly spread, from straight down to straight up."""
    heights = np.linspace(-1, 1, count)
    azimuths = np.arange(count) * np.pi * (3 - np.sqrt(5))  # in steps of the golden angle
    radii = np.sqrt(1 - heights**2)
    return np.c_[radii * np.cos(azimuths), radii * np.sin(azimuths), heights]


def farthest_points(points: Array, distances: Array, least_spacing: float = 0) -> Iterator[int]:
    """Yield indices of (N, 3) points by farthest-point sampling, until none is more than `least_spacing` from the rest.

    The (N,) `distances` are to whatever has been chosen already. A point whose distance is zero is never yielded.
    """
    while distances.max(initial=0) > least_spacing:
        farthest = int(distances.argmax())
        yield farthest
        distances = np.minimum(distances, length(points - points[farthest]))


def nearest_points(points: Array, others: Array) -> tuple[Array, Array]:
    """Return, for each of (P, 3) points, the index of the nearest of (Q, 3) others and the distance to it."""
    centre = others.mean(axis=0)
    centred = (others - centre).astype(np.float32)
    half_squares = (centred**2).sum(axis=1) / 2
    batches = np.array_split((points - centre).astype(np.float32), 1 + len(points) * len(others) // 2**18)
    nearest = np.concatenate([(half_squares - batch @ centred.T).argmin(axis=1) for batch in batches])
    return nearest, length(points - others[nearest])
