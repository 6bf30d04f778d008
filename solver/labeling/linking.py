"""Join points from frame to frame into tracklets, for as long as they are surely the same marker.

Each point is extrapolated to the next frame at constant velocity. A point there is linked to it if the two are each
other's nearest by a clear ratio, and within a gate. A wrong link joins two markers, whereas a missed link only makes
a tracklet shorter, so a doubtful link is not made.
"""

from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import dot
from ..runtime.windows import in_parallel
from .tracklets import Cloud

# The gate around an extrapolated point has the radius JITTER + ACCELERATION / rate² + SPEED / rate, up to WIDEST_GATE.
JITTER = 0.012  # metres of noise that are allowed for at any rate
ACCELERATION = 150.0  # m/s² that are allowed for
SPEED = 4.0  # m/s that are allowed for, only while a point's velocity is unknown because it has just appeared
WIDEST_GATE = 0.12  # metres; at a low rate, a wider gate would take in the neighbouring markers
RIVAL_RATIO = 2.0  # how many times further than the nearest candidate the next must be, for the link to be sure
TIE_TOLERANCE = 1e-10  # m²; it makes two candidates at a distance of zero rivals
PROBED_FRAMES = 2000  # enough to tell whether a file's columns are trajectories
TRAJECTORY_RATIO = 2  # short steps for each jump, above which the columns are trajectories and not shuffled
FAR = 1e4  # stands for infinity, as a coordinate in metres and as a squared distance
BATCH_FRAMES = 128  # bounds the memory of the (B, N, N) distances


def link_tracklets(points: Array, rate: float, kinds: Array) -> Cloud:
    """Return the tracklets of (F, C, 3) points in metres, which are NaN where unseen.

    `kinds` is (F, C) integers. Only points of the same kind are linked.
    """
    seen = np.isfinite(points[..., 0])
    rows = np.arange(len(points))[:, None]
    most_seen = seen.sum(axis=1).max()
    columns = np.argsort(~seen, axis=1, kind="stable")[:, :most_seen]  # in each frame, the seen ones first
    is_point = seen[rows, columns]
    packed = points.reshape(-1, 3).take(rows * seen.shape[1] + columns, axis=0)  # faster than points[rows, columns]
    packed[~is_point] = np.nan
    packed_kinds = np.where(is_point, kinds[rows, columns] - kinds.min(), -1)

    linker = _FrameLinker(packed, packed_kinds, columns, _columns_are_trajectories(points), rate)
    if linker.trusts_columns:
        predecessors = np.where(is_point, _predecessors_in_columns(seen, columns), -1)
    else:
        predecessors = np.full(columns.shape, -1)
    if seen.any():
        _iterate_links(linker, predecessors)
    return Cloud(packed.astype(np.float32), columns, _number_tracklets(predecessors, is_point), rate)


@dataclass(frozen=True, eq=False)
class _FrameLinker:
    """Finds each point's predecessor: the index of the same marker among the points of the frame before, or -1."""

    points: Array  # (F, N, 3) metres; NaN as padding
    kinds: Array  # (F, N) counted from zero; -1 as padding
    columns: Array  # (F, N) the take's column that each point is from
    trusts_columns: bool  # whether a point is likely to be the same marker as the one before it in its column
    rate: float

    def link(self, frames: Array, predecessors: Array) -> Array:
        """Return the (B, N) predecessors in these frames. The (F, N) known ones give the velocities before them."""
        previous = self.points[frames - 1]
        has_velocity = predecessors[frames - 1] >= 0
        before_previous = self.points[(frames - 2).clip(0)[:, None], predecessors[frames - 1]]
        expected = np.where(has_velocity[..., None], 2 * previous - before_previous, previous)

        candidates = self._same_kind(frames) if self._kinds_are_unique(frames) else self._nearest(frames, expected)
        rows = np.arange(len(frames))[:, None]
        residuals = self.points[frames] - expected[rows, candidates]
        gates = self._gates(has_velocity[rows, candidates])
        return np.where(dot(residuals, residuals) < gates**2, candidates, -1)

    def _gates(self, has_velocity: Array) -> Array:
        """Return how many metres each point may be from where it is expected."""
        unknown_travel = np.where(has_velocity, 0, SPEED / self.rate)
        return np.minimum(JITTER + ACCELERATION / self.rate**2 + unknown_travel, WIDEST_GATE)

    def _kinds_are_unique(self, frames: Array) -> bool:
        """Return whether no two points of a frame are of one kind, as in a labelled take, here and a frame before."""
        kinds = np.sort(self.kinds[np.concatenate([frames, frames - 1])])
        is_repeated = (np.diff(kinds) == 0) & (kinds[:, 1:] >= 0)
        return not is_repeated.any()

    def _same_kind(self, frames: Array) -> Array:
        """Return the (B, N) index of the one point of the same kind in the frame before, or -1."""
        kinds = self.kinds[frames]
        previous_kinds = self.kinds[frames - 1]
        rows = np.arange(len(frames))[:, None]
        kind_count = max(kinds.max(), previous_kinds.max()) + 1
        point_of_kind = np.full((len(frames), kind_count + 1), -1)  # the last column takes the padding
        point_of_kind[rows, previous_kinds] = np.arange(kinds.shape[1])
        return point_of_kind[rows, kinds]

    def _nearest(self, frames: Array, expected: Array) -> Array:
        """Return the (B, N) nearest of the (B, N, 3) expected points, or -1 where either of the two has a rival."""
        current = torch.tensor(np.nan_to_num(self.points[frames], nan=FAR))
        extrapolated = torch.tensor(np.nan_to_num(expected, nan=-FAR))
        # The form with a matrix product would lose the precision that near points need.
        squares = torch.cdist(current, extrapolated, compute_mode="donot_use_mm_for_euclid_dist") ** 2
        if self.trusts_columns:  # the file's own link holds unless another is better by RIVAL_RATIO
            squares = torch.where(_equal_to_previous(self.columns, frames), squares / RIVAL_RATIO**4, squares)
        squares.masked_fill_(~_equal_to_previous(self.kinds, frames), FAR)

        least, nearest = squares.min(dim=2, keepdim=True)
        rival_bound = least * RIVAL_RATIO**2 + TIE_TOLERANCE
        squares_from_nearest = squares.mT.gather(1, nearest.expand_as(squares))
        candidate_counts = (squares <= rival_bound).sum(dim=2)
        claimant_counts = (squares_from_nearest <= rival_bound).sum(dim=2)
        is_sure = (candidate_counts == 1) & (claimant_counts == 1) & (least[..., 0] < FAR)
        return torch.where(is_sure, nearest[..., 0], -1).numpy()


def _equal_to_previous(values: Array, frames: Array) -> torch.Tensor:
    """Return, of (F, N) values, the (B, N, N) mask of where a point's value is that of a point a frame before."""
    return torch.from_numpy(values[frames])[:, :, None] == torch.from_numpy(values[frames - 1])[:, None]


def _columns_are_trajectories(points: Array) -> bool:
    steps = np.linalg.norm(np.diff(points[:PROBED_FRAMES], axis=0), axis=2)
    return bool((steps < WIDEST_GATE).sum() > TRAJECTORY_RATIO * (steps >= WIDEST_GATE).sum())


def _predecessors_in_columns(seen: Array, columns: Array) -> Array:
    """Return the (F, N) predecessors if each of the (F, C) columns were one marker."""
    packed_indices = np.where(seen, seen.cumsum(axis=1) - 1, -1)
    predecessors = packed_indices[np.arange(len(seen))[:, None] - 1, columns]
    predecessors[0] = -1
    return predecessors


def _iterate_links(linker: _FrameLinker, predecessors: Array) -> None:
    """Improve a guess at the (F, N) predecessors in place, until it is what linking frame by frame would give.

    A frame's links depend on those of the frame before, through the velocities. A loop over the frames would be slow,
    so all are linked at once, and then again those that follow a frame whose links changed: a fixed-point iteration.
    """
    last_frame = len(predecessors) - 1
    stale = np.arange(1, last_frame + 1)
    while len(stale):
        batches = np.split(stale, range(BATCH_FRAMES, len(stale), BATCH_FRAMES))
        found = np.concatenate(in_parallel(lambda batch: linker.link(batch, predecessors), batches))
        changed = stale[(found != predecessors[stale]).any(axis=1)]
        predecessors[stale] = found
        stale = changed[changed < last_frame] + 1


def _number_tracklets(predecessors: Array, is_point: Array) -> Array:
    """Return each point's (F, N) tracklet, with the tracklets numbered in the order of their starts."""
    frame_count, width = predecessors.shape
    flat_indices = np.arange(predecessors.size).reshape(frame_count, width)
    previous_frame_offsets = flat_indices[:, :1] - width
    origins = np.where(predecessors >= 0, previous_frame_offsets + predecessors, flat_indices).ravel()
    for _ in range(frame_count.bit_length()):  # pointer jumping: each pass doubles how far back an origin lies
        origins = origins[origins]
    is_start = is_point & (predecessors < 0)
    numbers = is_start.cumsum() - 1
    return np.where(is_point, numbers[origins].reshape(frame_count, width), -1)
