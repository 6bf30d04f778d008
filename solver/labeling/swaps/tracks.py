"""The labelled points of a take while swaps are undone, with a record of where each came from."""

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from .rigidity import Rigidity

MOST_LABELS = 600  # the distances between all pairs of more would take too much memory
LEARNING_FRAMES = 61  # an odd number, so that a take that is crossed for half its length has a majority
TOLERANCE = 5.0  # standard deviations; the limits of a joint's range are far out in its usual spread
PROBE_RATE = 10.0  # frames a second at which labels are checked where nothing happens to them
FASTEST_STEP = 0.1  # metres between two of those frames; a longer step counts as no more, since it may be a jump
LEAST_STEP = 0.001  # metres, so that the frames of a still take count too


def own_sources(frame_count: int, column_count: int) -> Array:
    """Return the read-only (F, C) sources of a take without swaps. 16 bits hold any column, and spare a long take."""
    return np.broadcast_to(np.arange(column_count, dtype=np.int16), (frame_count, column_count))


class LabelTracks:
    """F frames of K labels. Pinned samples are hidden here, so they are no evidence, and are never moved."""

    def __init__(self, points: Array, is_pinned: Array, rate: float) -> None:
        """`points` is (F, K, 3) metres, and `is_pinned` (F, K)."""
        self.points = points.astype(np.float32)
        self.points[is_pinned] = np.nan
        self.is_pinned = is_pinned
        self.rate = rate
        self.stride = max(1, round(rate / PROBE_RATE))
        self.sources = own_sources(*points.shape[:2]).copy()  # (F, K) the label that each point had
        self.made_swaps: list[Array] = []

    def swap(self, swap: Array, in_frames: Array) -> None:
        """Exchange the points of each of (M, 2) pairs in an (F,) mask of frames, where neither is pinned."""
        self.made_swaps.append(swap)
        for pair in swap:
            frames = np.flatnonzero(in_frames & ~self.is_pinned[:, pair].any(axis=1))[:, None]
            self.points[frames, pair] = self.points[frames, pair[::-1]]
            self.sources[frames, pair] = self.sources[frames, pair[::-1]]

    def file_share(self, swap: Array, neighbours: Array) -> float:
        """Return the share of the frames that a swap would put back as the file has them, beside (N,) other markers."""
        is_restored = (self.sources[:, swap] == swap[:, ::-1]).mean(axis=(1, 2)) > 0.5
        are_unmoved = (self.sources[:, neighbours] == neighbours).all(axis=1)
        return float((is_restored & are_unmoved).mean())

    def rigidity(self) -> Rigidity:
        """Return the shapes that the labels keep in most of the take, as they now stand."""
        return Rigidity.learnt_from(self.sample(), TOLERANCE)

    def sample(self, count: int = LEARNING_FRAMES) -> Array:
        """Return (count, K, 3) frames, evenly spread over the motion. Standing still makes everything look rigid."""
        stride = max(1, min(self.stride, len(self.points) // count))
        points = self.points[::stride]
        steps = length(np.diff(points, axis=0, prepend=points[:1])).clip(LEAST_STEP, FASTEST_STEP)
        travel = np.nansum(steps, axis=1).cumsum()
        return points[np.searchsorted(travel, (np.arange(count) + 0.5) / count * travel[-1])]
