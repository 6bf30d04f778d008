"""Align one set of points to another rigidly: the orthogonal Procrustes problem, by Kabsch's algorithm."""

import numpy as np

from ..arrays import Array


def rigid_alignment(source: Array, target: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the (..., 3, 3) rotations R and (..., 3) translations t that take `source` nearest to `target`.

    R, t = argmin Σ wᵢ ‖R sᵢ + t − yᵢ‖²,  with det R = +1

    `source` s and `target` y are (..., N, 3), and `weights` w are (..., N). They broadcast against each other.
    A point that is NaN on either side has no weight. Where no point has any, nothing turns or moves.
    """
    is_known = np.isfinite(source[..., 0]) & np.isfinite(target[..., 0])
    weights = is_known.astype(target.dtype) if weights is None else weights * is_known
    totals = weights.sum(axis=-1, keepdims=True)
    shares = (weights / np.where(totals > 0, totals, 1))[..., None]
    source = np.nan_to_num(source)
    target = np.nan_to_num(target)
    source_centres = (shares * source).sum(axis=-2, keepdims=True)
    target_centres = (shares * target).sum(axis=-2, keepdims=True)

    covariances = (shares * (target - target_centres)).swapaxes(-1, -2) @ (source - source_centres)
    rotations = nearest_rotations(covariances)
    translations = target_centres - source_centres @ rotations.swapaxes(-1, -2)
    return rotations, translations[..., 0, :]


def nearest_rotations(matrices: Array) -> Array:
    """Return the rotations that are nearest to (..., 3, 3) matrices, by their singular value decomposition."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]  # a reflection becomes the nearest rotation
    return left @ right
