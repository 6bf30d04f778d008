"""Lengths, directions and sampling of vectors."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ..arrays import Array


def unit(vectors: Array) -> Array:
    """(..., N) vectors scaled to length one; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def length(vectors: Array) -> Array:
    """Of (..., N) vectors, several times as fast as numpy's norm."""
    return np.sqrt(dot(vectors, vectors))


def dot(left: Array, right: Array) -> Array:
    """Of (..., N) vectors."""
    return np.einsum("...a,...a->...", left, right)


@cache
def directions(count: int) -> Array:
    """(count, 3) spread evenly over the sphere, from straight down to straight up."""
    heights, angles = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights]


def farthest_points(points: Array, gaps: Array, closest: float = 0) -> Iterator[int]:
    """Of (N, 3) points, each the farthest from those before it. (N,) `gaps` to start from are zero for one to skip."""
    while gaps.max(initial=0) > closest:
        yield (farthest := int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[farthest], axis=1))
