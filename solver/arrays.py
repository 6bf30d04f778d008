"""The array type that crosses module borders, and the small geometry that both processes share."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK = 32  # frames that are blurred by one matrix product


def unit(vectors: Array) -> Array:
    """(..., N) vectors scaled to length one; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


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


def blurred(values: Array, spread: float) -> Array:
    """(F, N, M) finite values along the first axis, by three boxes that make nearly a Gaussian of `spread` frames."""
    half_width = (np.sqrt((2 * spread) ** 2 + 1) - 1) / 2
    rim = half_width % 1  # the weight of the outermost pair, for a fractional box
    box = np.r_[rim, np.ones(2 * int(half_width) + 1), rim] / (2 * half_width + 1)
    kernel = np.convolve(np.convolve(box, box), box)
    reach, band = len(kernel) // 2, np.zeros((BLOCK, BLOCK + len(kernel) - 1), np.float32)
    band[np.arange(BLOCK)[:, None], np.arange(BLOCK)[:, None] + np.arange(len(kernel))] = kernel
    padded = np.pad(values.reshape(len(values), -1), ((reach, reach + -len(values) % BLOCK), (0, 0)), "edge")
    blocks = sliding_window_view(padded.astype(np.float32, copy=False), band.shape[1], axis=0)[::BLOCK]
    return (band @ blocks.swapaxes(1, 2)).reshape(-1, *values.shape[1:])[: len(values)]


def smoothed(values: Array, spread: float) -> Array:
    """(F, ...) values blurred along the first axis, in double precision."""
    reach = int(3 * spread) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(spread, 1e-6)) ** 2)
    padded = np.pad(values.reshape(len(values), -1).T, ((0, 0), (reach, reach)), "edge")
    return np.transpose([np.convolve(row, kernel / kernel.sum(), "valid") for row in padded]).reshape(values.shape)


def envelope(values: Array, reach: int) -> Array:
    """Smoothed over `reach` frames each way, without ever falling below the (F,) values."""
    for combine in (np.max, np.mean):
        values = combine(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1), axis=1)
    return values


def runs(values: Array) -> list[tuple[int, int]]:
    """The first and last index of each stretch of true (F,) values."""
    edges = np.flatnonzero(np.diff(values, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist()))


def length(vectors: Array) -> Array:
    """Of (..., N) vectors, several times as fast as numpy's norm."""
    return np.sqrt(dot(vectors, vectors))


def dot(left: Array, right: Array) -> Array:
    """Of (..., N) vectors."""
    return np.einsum("...a,...a->...", left, right)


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


def resampled(values: Array, positions: Array) -> Array:
    """(F, ...) values at fractional frames, on straight lines. The ends hold."""
    positions = positions.clip(0, len(values) - 1)
    before = positions.astype(int)
    share = (positions - before).astype(np.float32).reshape(-1, *(1,) * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(values) - 1)] * share


def distances_to(marked: Array) -> tuple[Array, Array]:
    """For (F, N) states, the frames since the last true one and until the next; infinite if there is none."""
    frames = np.arange(len(marked))[:, None]
    before = np.maximum.accumulate(np.where(marked, frames, -np.inf))
    return frames - before, np.minimum.accumulate(np.where(marked, frames, np.inf)[::-1])[::-1] - frames
