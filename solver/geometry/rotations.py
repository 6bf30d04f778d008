"""Rotations as matrices, as quaternions in wxyz order, and as rotation vectors."""

import numpy as np

from ..arrays import Array
from .vectors import dot, unit


def matrices_from_quaternions(quaternions: Array) -> Array:
    """(..., 4) unit quaternions, wxyz, as (..., 3, 3) rotations."""
    w, x, y, z = np.moveaxis(quaternions, -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def quaternions_from_matrices(rotations: Array) -> Array:
    """(..., 3, 3) rotations as (..., 4) unit quaternions, wxyz, of either sign."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(rotations, (-2, -1), (0, 1))
    # Every row is the quaternion times one of its components; the largest diagonal entry marks the best conditioned.
    rows = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    best = np.einsum("ii...->i...", rows).argmax(axis=0)
    return unit(np.moveaxis(np.take_along_axis(rows, best[None, None], axis=0)[0], 0, -1))


def quaternions_from_rotvecs(rotvecs: Array) -> Array:
    """(..., 3) axis times angle in radians as (..., 4) unit quaternions, wxyz."""
    half = np.linalg.norm(rotvecs, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), rotvecs * np.sinc(half / np.pi) / 2], axis=-1)


def quaternion_product(left: Array, right: Array) -> Array:
    """Hamilton product of (..., 4) quaternions, wxyz."""
    a, b, c, d = np.moveaxis(left, -1, 0)
    w, x, y, z = np.moveaxis(right, -1, 0)
    parts = [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
    return np.stack(parts, axis=-1)


def without_sign_jumps(quaternions: Array) -> Array:
    """(F, ..., 4) quaternions, negated where needed so that each is on its predecessor's side."""
    jumps = (quaternions[1:] * quaternions[:-1]).sum(axis=-1, keepdims=True) < 0
    flipped = np.logical_xor.accumulate(jumps, axis=0)
    return np.concatenate([quaternions[:1], np.where(flipped, -quaternions[1:], quaternions[1:])])


def rotated(rotations: Array, vectors: Array) -> Array:
    """(..., 3) vectors by (..., 3, 3) rotations."""
    return np.einsum("...ab,...b->...a", rotations, vectors)


def matrices_from_rotvecs(rotvecs: Array) -> Array:
    return matrices_from_quaternions(quaternions_from_rotvecs(rotvecs))


def rotvecs_from_matrices(rotations: Array) -> Array:
    """(..., 3, 3) rotations as (..., 3) axis times angle, the short way round."""
    quaternions = quaternions_from_matrices(rotations)
    cosines, axes = quaternions[..., :1], quaternions[..., 1:]
    return unit(axes) * np.copysign(2 * np.arctan2(np.linalg.norm(axes, axis=-1, keepdims=True), abs(cosines)), cosines)


def swing(start: Array, end: Array) -> Array:
    """The least (..., 3, 3) rotations that turn one (..., 3) direction into another."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    return matrices_from_quaternions(unit(np.concatenate([1 + dot(start, end)[..., None], np.cross(start, end)], -1)))
