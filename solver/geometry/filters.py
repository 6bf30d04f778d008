"""Filters over time, which is the first axis of every array here."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array

BLOCK = 32  # frames that are blurred by one matrix product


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
