"""Filters over time, which is the first axis of every array here. Beyond its ends, an array holds its end values."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array

BLOCK_FRAMES = 32  # that one matrix product blurs; a longer block would multiply mostly zeros
KERNEL_SIGMAS = 3  # at which a Gaussian kernel is cut off


def blurred(values: Array, sigma: float) -> Array:
    """Blur (F, N, M) finite values by nearly a Gaussian of `sigma` frames, in single precision.

    The convolution is a product with a banded Toeplitz matrix, a block of frames at a time, which suits many columns.
    """
    kernel = _triple_box_kernel(sigma)
    radius = len(kernel) // 2
    band = np.zeros((BLOCK_FRAMES, BLOCK_FRAMES + 2 * radius), np.float32)
    rows = np.arange(BLOCK_FRAMES)[:, None]
    band[rows, rows + np.arange(len(kernel))] = kernel

    to_whole_blocks = -len(values) % BLOCK_FRAMES
    columns = values.reshape(len(values), -1)
    padded = np.pad(columns, ((radius, radius + to_whole_blocks), (0, 0)), "edge").astype(np.float32, copy=False)
    blocks = sliding_window_view(padded, band.shape[1], axis=0)[::BLOCK_FRAMES]
    return (band @ blocks.swapaxes(1, 2)).reshape(-1, *values.shape[1:])[: len(values)]


def blur_radius(sigma: float) -> int:
    """Return how many frames to either side `blurred` reads."""
    return len(_triple_box_kernel(sigma)) // 2


def _triple_box_kernel(sigma: float) -> Array:
    """Return three box filters in a row. Those of half-width h have a variance of h (h + 1), which is set to σ²."""
    half_width = (np.sqrt((2 * sigma) ** 2 + 1) - 1) / 2
    end_weight = half_width % 1  # of the outermost pair, for a fractional box
    box = np.r_[end_weight, np.ones(2 * int(half_width) + 1), end_weight] / (2 * half_width + 1)
    return np.convolve(np.convolve(box, box), box)


def smoothed(values: Array, sigma: float) -> Array:
    """Blur (F, ...) values by a Gaussian of `sigma` frames, in double precision."""
    radius = int(KERNEL_SIGMAS * sigma) + 1
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 1e-6)) ** 2)
    kernel /= kernel.sum()
    series = values.reshape(len(values), -1).T
    padded = np.pad(series, ((0, 0), (radius, radius)), "edge")
    return np.transpose([np.convolve(row, kernel, "valid") for row in padded]).reshape(values.shape)


def envelope(values: Array, radius: int) -> Array:
    """Return a smooth upper envelope of (F,) values: a moving maximum, then a moving mean, `radius` frames each way."""

    def windows(series: Array) -> Array:
        return sliding_window_view(np.pad(series, radius, "edge"), 2 * radius + 1)

    peaks = windows(values).max(axis=1)
    return windows(peaks).mean(axis=1)


def runs(values: Array) -> list[tuple[int, int]]:
    """Return the first and the last index of each run of true (F,) values."""
    edges = np.flatnonzero(np.diff(values, prepend=False, append=False))
    firsts = edges[::2]
    lasts = edges[1::2] - 1
    return list(zip(firsts.tolist(), lasts.tolist()))


def evenly_spaced(frames: Array, count: int) -> Array:
    """Return at most `count` of the (F,) frames, evenly spaced from the first to the last."""
    return frames[np.unique(np.linspace(0, len(frames) - 1, count).astype(int))]


def well_seen_frames(seen: Array) -> Array:
    """Return the frames of an (F, N) mask that show at least half as many points as the fullest."""
    counts = seen.sum(axis=1)
    return np.flatnonzero(counts >= counts.max() / 2)


def column_quantiles(values: Array, share: float) -> Array:
    """Return the (N,) quantiles of (F, N) values, without NaN. A column that has no number gives zero."""
    counts = np.isfinite(values).sum(axis=0)
    padding = np.full((1, values.shape[1]), np.nan, values.dtype)  # so that there is a row to index when F is zero
    ordered = np.sort(np.r_[values, padding], axis=0)
    ranks = (share * (counts - 1)).astype(int).clip(0)
    return np.nan_to_num(ordered[ranks, np.arange(values.shape[1])])


def resampled(values: Array, positions: Array) -> Array:
    """Interpolate (F, ...) values linearly at fractional frames."""
    last = len(values) - 1
    positions = positions.clip(0, last)
    before = positions.astype(int)
    after = np.minimum(before + 1, last)
    fractions = (positions - before).astype(np.float32)
    fractions = np.expand_dims(fractions, tuple(range(1, values.ndim)))
    return values[before] * (1 - fractions) + values[after] * fractions


def bridged(values: Array, known: Array) -> Array:
    """Return (F, ...) values with their gaps filled linearly from the (F,) frames that are known. The ends hold."""
    frames = np.flatnonzero(known)
    return resampled(values[frames], np.interp(np.arange(len(known)), frames, np.arange(len(frames))))


def followed_frames(seen: Array, longest_bridge: float, shortest_glimpse: float) -> Array:
    """Return the (F,) frames in which something is seen, with short gaps bridged and without brief glimpses.

    A gap is bridged if the seen frames on its two sides are at most `longest_bridge` frames apart. A stretch that has
    fewer than `shortest_glimpse` seen frames is then left out.
    """
    since, until = distances_to(seen[:, None])
    followed = (since + until)[:, 0] <= longest_bridge
    for first, last in runs(followed):
        followed[first : last + 1] = seen[first : last + 1].sum() >= shortest_glimpse
    return followed


def distances_to(marked: Array) -> tuple[Array, Array]:
    """Return, for (F, N) states, the frames since the last true one and until the next one.

    Both are zero at a true state, and infinite where there is none.
    """
    frames = np.arange(len(marked))[:, None]
    previous = np.maximum.accumulate(np.where(marked, frames, -np.inf))
    following = np.minimum.accumulate(np.where(marked, frames, np.inf)[::-1])[::-1]
    return frames - previous, following - frames


def distances_to_nearest(marked: Array) -> Array:
    """Return, for (F, N) states, the frames to the nearest true one in either direction."""
    since, until = distances_to(marked)
    return np.minimum(since, until)


def smoothstep(values: Array, low: Array | float = 0, high: Array | float = 1) -> Array:
    """Return a smooth step from 0 at `low` to 1 at `high`."""
    shares = np.clip((values - low) / (high - low), 0, 1)
    return shares * shares * (3 - 2 * shares)


def faded(values: Array, known: Array, reach: float) -> Array:
    """Return (F, N) values where they are (F,) known, and ease them to zero within `reach` frames elsewhere.

    Across a shorter gap, the values on its two sides are eased into each other.
    """
    if not known.any():
        return np.zeros_like(values)
    waits = np.stack(distances_to(known[:, None]))[..., 0]
    frames = np.arange(len(known))
    before, after = np.clip([frames - waits[0], frames + waits[1]], 0, len(known) - 1).astype(int)
    reaches = np.minimum(reach, waits.sum(axis=0)).clip(1)
    shares = (1 + np.cos(np.pi * (waits / reaches).clip(max=1))) / 2
    return shares[0, :, None] * values[before] + (shares[1] * ~known)[:, None] * values[after]


def eased(states: Array, reach: float) -> Array:
    """Return (F,) weights that are one where the states are true, and fall to zero within `reach` frames of that."""
    waits = distances_to_nearest(states[:, None])[:, 0]
    return 1 - smoothstep(waits, 0, max(reach, 1))
