"""Join points from frame to frame into tracklets, for as long as they are surely the same marker.

Each point is extrapolated to the next frame at constant velocity. A point there is linked to it if the two are each
other's nearest by a clear ratio, and within a gate. A wrong link joins two markers, whereas a missed link only makes
a tracklet shorter, so a doubtful link is not made.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import dot, length
from ..runtime.progress_shares import Advance, unwatched
from ..runtime.windows import in_parallel
from .neighbours import NOWHERE, nearest_in_frames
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
KIND_SPACING = 2.0  # metres between two kinds on a fourth axis, which keeps them from being candidates or rivals
SWEEP_FRAMES = 16  # that are linked one after the other; more need more calls, and fewer are more often linked twice
BATCH_POINTS = 8000  # that are linked at once; the distances between more no longer fit the cache


def link_tracklets(points: Array, rate: float, kinds: Array, advance: Advance = unwatched) -> Cloud:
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
        _iterate_links(linker, predecessors, advance)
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
        before_previous = _taken(self.points[(frames - 2).clip(0)], predecessors[frames - 1])
        expected = np.where(has_velocity[..., None], 2 * previous - before_previous, previous)

        if self._kinds_are_unique(frames):
            candidates = _matching(self.kinds[frames], self.kinds[frames - 1])
        else:
            candidates = self._nearest(frames, expected)
        residuals = self.points[frames] - _taken(expected, candidates)
        gates = self._gates(_taken(has_velocity, candidates))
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

    def _nearest(self, frames: Array, expected: Array) -> Array:
        """Return the (B, N) nearest of the (B, N, 3) expected points, or -1 where either of the two has a rival."""
        current = self._with_kinds(self.points[frames], frames)
        expected = self._with_kinds(expected, frames - 1)
        nearest, least, next_least = self._two_best(current, expected, frames, frames - 1)
        claimants, _, next_claims = self._two_best(expected, current, frames - 1, frames)
        is_mutual = _taken(claimants, nearest) == np.arange(nearest.shape[1])
        rivals = np.minimum(next_least, _taken(next_claims, nearest))
        is_sure = is_mutual & (rivals > least * RIVAL_RATIO**2 + TIE_TOLERANCE) & (least < WIDEST_GATE**2)
        return np.where(is_sure, nearest, -1)

    def _with_kinds(self, points: Array, frames: Array) -> Array:
        return np.concatenate([points, KIND_SPACING * self.kinds[frames, :, None]], axis=2)

    def _two_best(self, points: Array, others: Array, frames: Array, other_frames: Array) -> tuple[Array, Array, Array]:
        """Return each of (B, N, 4) points' best match among the others, its squared distance, and the next best's."""
        (nearest, _), (least, next_least) = nearest_in_frames(points, others, 2)
        if not self.trusts_columns:
            return nearest, least, next_least

        # The file's own link holds unless another is better by RIVAL_RATIO.
        own = _matching(self.columns[frames], self.columns[other_frames])
        offsets = points - _taken(others, own)
        own_squares = np.where(own >= 0, np.fmin(dot(offsets, offsets) / RIVAL_RATIO**4, NOWHERE), NOWHERE)
        is_own_best = (own == nearest) | (own_squares < least)
        runners_up = np.where(
            is_own_best, np.where(own == nearest, next_least, least), np.minimum(own_squares, next_least)
        )
        return np.where(is_own_best, own, nearest), np.minimum(own_squares, least), runners_up


def _taken(values: Array, indices: Array) -> Array:
    """Return, of (B, N, ...) values, those at each frame's (B, N) indices. What an index of -1 gets means nothing."""
    frame_offsets = values.shape[1] * np.arange(len(values))[:, None]
    return values.reshape(-1, *values.shape[2:]).take(frame_offsets + indices, axis=0)  # faster than indexing


def _matching(keys: Array, other_keys: Array) -> Array:
    """Return the (B, N) index at which each of (B, N) keys is among its frame's other keys, or -1."""
    rows = np.arange(len(keys))[:, None]
    index_of_key = np.full((len(keys), max(keys.max(), other_keys.max()) + 2), -1)  # the last takes the key -1
    index_of_key[rows, other_keys] = np.arange(keys.shape[1])
    return index_of_key[rows, keys]


def _columns_are_trajectories(points: Array) -> bool:
    steps = length(np.diff(points[:PROBED_FRAMES], axis=0))
    return bool((steps < WIDEST_GATE).sum() > TRAJECTORY_RATIO * (steps >= WIDEST_GATE).sum())


def _predecessors_in_columns(seen: Array, columns: Array) -> Array:
    """Return the (F, N) predecessors if each of the (F, C) columns were one marker."""
    packed_indices = np.where(seen, seen.cumsum(axis=1) - 1, -1)
    predecessors = packed_indices[np.arange(len(seen))[:, None] - 1, columns]
    predecessors[0] = -1
    return predecessors


def _iterate_links(linker: _FrameLinker, predecessors: Array, advance: Advance) -> None:
    """Improve a guess at the (F, N) predecessors in place, until it is what linking frame by frame would give.

    A frame's links depend on those of the frame before, through the velocities. A loop over the frames would be slow,
    so all stretches of SWEEP_FRAMES are swept side by side, and then again from each frame that follows one whose links
    changed: a Gauss-Seidel iteration.
    """
    frame_count, width = predecessors.shape
    is_stale = np.arange(frame_count) > 0
    step = 0
    while is_stale.any():
        phase = step % SWEEP_FRAMES
        stale = phase + SWEEP_FRAMES * np.flatnonzero(is_stale[phase::SWEEP_FRAMES])
        step += 1
        if not len(stale):
            continue
        batches = np.array_split(stale, min(len(stale), 1 + len(stale) * width // BATCH_POINTS))
        found = np.concatenate(in_parallel(lambda batch: linker.link(batch, predecessors), batches))
        changed = stale[(found != predecessors[stale]).any(axis=1)]
        predecessors[stale] = found
        is_stale[stale] = False
        is_stale[changed[changed < frame_count - 1] + 1] = True
        advance(min(1, step / SWEEP_FRAMES))


def _number_tracklets(predecessors: Array, is_point: Array) -> Array:
    """Return each point's (F, N) tracklet, with the tracklets numbered in the order of their starts."""
    # A run is a stretch over which a tracklet keeps its place in the frames. A labelled take has few.
    is_head = predecessors != np.arange(predecessors.shape[1])
    frames, places = np.nonzero(is_head)
    runs = np.zeros(is_head.shape, np.int32)
    runs[is_head] = np.arange(len(frames))
    np.maximum.accumulate(runs, out=runs)

    before = predecessors[frames, places]
    origins = np.where(before >= 0, runs[frames - 1, before], np.arange(len(frames)))
    while not np.array_equal(further := origins[origins], origins):  # pointer jumping: each pass doubles the reach
        origins = further
    is_start = is_point[frames, places] & (before < 0)
    numbers = np.where(is_start, is_start.cumsum() - 1, -1)
    return numbers[origins][runs]
