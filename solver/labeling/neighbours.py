"""Find each point's nearest neighbours within its frame, in a time that does not grow with the square of the points."""

import numpy as np

from ..arrays import Array
from ..geometry.vectors import dot

MOST_COMPARED = 200  # points in a frame, up to which comparing all pairs is faster than building a k-d tree
NOWHERE = 1e12  # m², the squared distance to a neighbour that does not exist


def nearest_in_frames(points: Array, others: Array, count: int) -> tuple[Array, Array]:
    """Return the indices of the `count` nearest of (B, M, D) others to each of (B, N, D) points, and their squares.

    Both results are (count, B, N), nearest first. Padding is NaN. Where there is no such neighbour, the squared
    distance is about NOWHERE, and the index means nothing.
    """
    search = _compare_all if others.shape[1] <= MOST_COMPARED else _search_trees
    return search(points.astype(float, copy=False), others.astype(float, copy=False), count)


def _compare_all(points: Array, others: Array, count: int) -> tuple[Array, Array]:
    """‖p − q‖² = ‖p‖² + (p, 1)·(−2 q, ‖q‖²), of which the second part is one matrix product for a whole frame."""
    points, point_squares = _with_squares(points)
    others, other_squares = _with_squares(others)
    left = np.concatenate([points, np.ones_like(points[..., :1])], axis=2)
    right = np.concatenate([-2 * others.swapaxes(1, 2), other_squares[:, None]], axis=1)
    products = (left @ right).reshape(-1, others.shape[1])
    rows = np.arange(len(products))
    indices = np.zeros((count, len(rows)), int)
    squares = np.zeros((count, len(rows)))
    for rank in range(count):
        indices[rank] = products.argmin(axis=1)
        squares[rank] = products[rows, indices[rank]]
        products[rows, indices[rank]] = NOWHERE
    shape = (count, *point_squares.shape)
    return indices.reshape(shape), (squares.reshape(shape) + point_squares).clip(0)


def _with_squares(points: Array) -> tuple[Array, Array]:
    """Return (..., D) points and their squared lengths. Padding becomes zero, with the square NOWHERE."""
    squares = dot(points, points)
    is_padding = np.isnan(squares)
    return np.where(is_padding[..., None], 0, points), np.where(is_padding, NOWHERE, squares)


def _search_trees(points: Array, others: Array, count: int) -> tuple[Array, Array]:
    from scipy.spatial import KDTree  # this import is slow, and only a crowded take gets here

    indices = np.zeros((count, *points.shape[:2]), int)
    squares = np.full(indices.shape, NOWHERE)
    for frame, (own, theirs) in enumerate(zip(points, others)):
        asking = np.flatnonzero(np.isfinite(own[:, 0]))
        found = np.flatnonzero(np.isfinite(theirs[:, 0]))
        if len(found):
            distances, nearest = KDTree(theirs[found], balanced_tree=False).query(own[asking], range(1, count + 1))
            indices[:, frame, asking] = found.take(nearest.T, mode="clip")
            squares[:, frame, asking] = np.minimum(distances.T**2, NOWHERE)
    return indices, squares
