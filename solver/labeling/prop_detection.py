"""Detect props: three or more markers that are on no body and keep their distances, or several such groups as one."""

import warnings
from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from ..arrays import Array
from ..geometry.procrustes import rigid_alignment
from .tracklets import Cloud

FEWEST_PROP_MARKERS = 3  # fewer do not fix a rotation
RIGID_TOLERANCE = 0.004  # metres by which a distance on a prop may vary, as two standard deviations
FAULTY_SHARE = 0.05  # of the frames, in which a distance may be anything: a marker is mistracked as it is struck
FLEX = 0.02  # the share of its length by which a distance between two parts of a prop may vary, as a club's shaft bends
SHORTEST_SIDE = 0.015  # metres between two of a prop's markers; nearer points may be one marker seen twice
LONGEST_SIDE = 1.6  # metres
MATCH_DISTANCE = 1.5 * RIGID_TOLERANCE  # metres from a posed prop's marker to a point that is that marker
LEAST_EXTENT = 0.08  # metres that a tracklet must move; those without labels that stay put are reflections or the set
LEAST_SECONDS = 0.4  # that it must last, because over a moment any points keep their distances
FEWEST_MOVING_FRAMES = 8  # of those that are compared, in which two parts must move to count as joined
# These bound the time and the memory that the search takes.
SAMPLED_FRAMES = 400  # in which distances are compared
MOST_TRACKLETS = 120  # the longest, among which props are looked for
MOST_COMPARED = 250  # trajectories, in one search for rigid groups; of more, those that travel furthest are taken
BATCH_DISTANCES = 50_000  # that are measured at once; more no longer fit the cache
MOST_TRIANGLES = 20  # of a prop's markers, by which it is recognised after a gap


def rigid_groups(trajectories: Array, fewest_frames: float = 1) -> list[list[int]]:
    """Return the groups of (F, M, 3) trajectories in which every pair keeps its distance.

    The trajectories are in metres, and NaN where unseen. A pair must be seen together in `fewest_frames`. The groups
    are cliques that are grown greedily, so earlier trajectories are preferred.
    """
    stride = 1 + len(trajectories) // SAMPLED_FRAMES
    sampled = trajectories[::stride]
    compared = np.sort(np.argsort(-travels(sampled), kind="stable")[:MOST_COMPARED])
    is_rigid = _rigid_pairs(sampled[:, compared], fewest_frames / stride)
    groups = []
    is_free = np.ones(len(is_rigid), bool)
    for first in range(len(is_rigid)):
        if not is_free[first]:
            continue
        group = [first]
        for other in np.flatnonzero(is_rigid[first] & is_free).tolist():
            if is_rigid[other, group].all():
                group.append(other)
        if len(group) >= FEWEST_PROP_MARKERS:
            groups.append(compared[group].tolist())
            is_free[group] = False
    return groups


def moving_props(cloud: Cloud, is_free: Array) -> list[Array]:
    """Return, for each prop among the (T,) free tracklets, each tracklet's (T,) marker on that prop, or -1."""
    is_candidate = is_free & (cloud.extents > LEAST_EXTENT) & (cloud.lengths >= LEAST_SECONDS * cloud.rate)
    longest_first = np.argsort(-np.where(is_candidate, cloud.lengths, 0), kind="stable")
    candidates = longest_first[: min(MOST_TRACKLETS, np.count_nonzero(is_candidate))]
    trajectories = _trajectories(cloud, candidates)

    props = []
    is_free = is_free.copy()
    for group in rigid_groups(trajectories, LEAST_SECONDS * cloud.rate / 2):
        complete_frames = np.flatnonzero(np.isfinite(trajectories[:, group, 0]).all(axis=1))
        # A prop makes a new group after each gap, and by then the first group has taken those tracklets.
        if not len(complete_frames) or not is_free[candidates[group]].all():
            continue
        model = trajectories[complete_frames[len(complete_frames) // 2], group]
        tracklet_markers = np.full(cloud.tracklet_count, -1)
        tracklet_markers[candidates[group]] = np.arange(len(group))
        _extend_across_gaps(cloud, is_free, model, tracklet_markers)
        props.append(tracklet_markers)
        is_free &= tracklet_markers < 0
    return props


def parts_that_move_as_one(parts: Sequence[Array]) -> list[list[int]]:
    """Group parts, each the (F, M, 3) trajectories of a rigid group or of one marker. Earlier parts are preferred.

    A single marker only joins a group, and starts none.
    """
    parts = [part[:: 1 + len(part) // SAMPLED_FRAMES] for part in parts]
    groups: list[list[int]] = []
    moving_groups: list[list[int]] = []
    for number, part in enumerate(parts):
        # What lies still joins nothing, which spares comparing each reflection with every other.
        moves = np.linalg.norm(np.fmax.reduce(part) - np.fmin.reduce(part), axis=1) > LEAST_EXTENT
        for group in moving_groups if moves.any() else ():
            if all(_move_as_one(parts[member], part) for member in group):
                group.append(number)
                break
        else:
            if part.shape[1] > 1:
                groups.append([number])
                if moves.any():
                    moving_groups.append(groups[-1])
    return groups


def travels(trajectories: Array) -> Array:
    """Return the (M,) diagonal of the box that each of (F, M, 3) trajectories stays in, but for the FAULTY_SHARE."""
    ordered = np.sort(trajectories, axis=0)  # NaN sorts last
    counts = np.isfinite(trajectories[..., 0]).sum(axis=0)
    skipped = (FAULTY_SHARE / 2 * counts).astype(int)
    columns = np.arange(len(counts))
    return np.nan_to_num(np.linalg.norm(ordered[counts - 1 - skipped, columns] - ordered[skipped, columns], axis=1))


def has_travelled(trajectories: Array) -> Array:
    """Return the (M,) mask of the (F, M, 3) trajectories that go far enough to show what they move with."""
    return travels(trajectories) > LEAST_EXTENT


def distances_and_sigmas(trajectories: Array, others: Array | None = None) -> tuple[Array, Array]:
    """Return the (M, N) usual distances from (F, M, 3) trajectories to (F, N, 3) others, and their standard deviations.

    Without `others`, they are those among the trajectories.
    """
    others = trajectories if others is None else others
    frame_count, other_count, _ = others.shape
    paths, other_paths = (np.ascontiguousarray(each.T) for each in (trajectories, others))  # (3, M, F)
    batch_count = 1 + paths.shape[1] * other_count * frame_count // BATCH_DISTANCES
    measured = []
    for batch in np.array_split(paths, min(batch_count, max(1, paths.shape[1])), axis=1):
        x, y, z = batch[:, :, None] - other_paths[:, None]
        measured.append(_lengths_and_sigmas(np.sqrt(x * x + y * y + z * z)))
    distances, sigmas = np.concatenate(measured, axis=1)
    return distances, sigmas


def _move_as_one(first: Array, second: Array) -> bool:
    """Return whether two parts' (F, M, 3) markers keep all their distances, but for flex, while both of them move.

    Parts that lie still keep their distances too, whether they are joined or not.
    """
    distances = np.linalg.norm(first[:, :, None] - second[:, None], axis=3)
    shared_frames = np.flatnonzero(np.isfinite(distances).any(axis=(1, 2)))
    moving_frames = shared_frames[_is_displaced(first[shared_frames]) & _is_displaced(second[shared_frames])]
    if len(moving_frames) < FEWEST_MOVING_FRAMES:
        return False
    # Each is judged by itself, or a long rest would hide a short time in which they part, and the other way round.
    for frames in (shared_frames, moving_frames):
        lengths, sigmas = _lengths_and_sigmas(np.moveaxis(distances[frames], 0, 2))
        if (2 * sigmas > RIGID_TOLERANCE + FLEX * lengths).any() or np.nanmin(lengths) > LONGEST_SIDE:
            return False
    return True


def _is_displaced(points: Array) -> Array:
    """Return the (F,) mask of the frames in which one of (F, M, 3) markers is well away from its median place."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for a marker that is never seen
        return (np.linalg.norm(points - np.nanmedian(points, axis=0), axis=2) > LEAST_EXTENT).any(axis=1)


def _rigid_pairs(trajectories: Array, fewest_frames: float) -> Array:
    """Return the (M, M) mask of the pairs of (F, M, 3) trajectories that could be on one prop."""
    lengths, sigmas = distances_and_sigmas(trajectories)
    is_constant = 2 * sigmas < RIGID_TOLERANCE
    has_prop_size = (lengths > SHORTEST_SIDE) & (lengths < LONGEST_SIDE)
    seen = np.isfinite(trajectories[..., 0]).astype(np.float32)
    return is_constant & has_prop_size & (seen.T @ seen >= fewest_frames)


def _lengths_and_sigmas(distances: Array) -> tuple[Array, Array]:
    """Return the median of (M, N, F) distances, and their standard deviation about it without the FAULTY_SHARE.

    Both are (M, N), and NaN for a pair that is never seen together.
    """
    counts = np.isfinite(distances).sum(axis=2, keepdims=True)
    medians = np.take_along_axis(np.sort(distances), counts // 2, axis=2)  # NaN sorts last
    squares = np.sort((distances - medians) ** 2)
    kept_counts = counts - (FAULTY_SHARE * counts).astype(int)
    sums = squares.sum(axis=2, keepdims=True, where=np.arange(distances.shape[2]) < kept_counts.clip(1))
    return medians[..., 0], np.sqrt(sums / kept_counts.clip(1))[..., 0]


def _trajectories(cloud: Cloud, tracklets: Array) -> Array:
    """Return the (F, M, 3) points of M tracklets, with NaN outside each one's frames."""
    columns = np.full(cloud.tracklet_count, -1)
    columns[tracklets] = np.arange(len(tracklets))
    point_columns = cloud.per_point(columns)
    frames, slots = np.nonzero(point_columns >= 0)
    trajectories = np.full((len(cloud.points), len(tracklets), 3), np.nan, np.float32)
    trajectories[frames, point_columns[frames, slots]] = cloud.points[frames, slots]
    return trajectories


def _extend_across_gaps(cloud: Cloud, is_free: Array, model: Array, tracklet_markers: Array) -> None:
    """Add to the (T,) `tracklet_markers` the free tracklets that the (M, 3) model's markers have across gaps.

    The prop is looked for at the start and in the middle of each free tracklet, forwards in time and then backwards.
    """
    starts = cloud.starts[is_free]
    middles = starts + cloud.lengths[is_free] // 2
    frames = np.unique(np.concatenate([starts, middles]))
    for frame in (*frames, *frames[::-1]):
        slots = np.flatnonzero(cloud.seen[frame] & is_free[cloud.tracklets[frame]])
        slots = slots[np.argsort(-cloud.extents[cloud.tracklets[frame, slots]], kind="stable")[:MOST_TRACKLETS]]
        tracklets = cloud.tracklets[frame, slots]
        known_markers = tracklet_markers[tracklets]
        is_complete = (known_markers >= 0).sum() >= min(len(tracklets), len(model))
        if len(tracklets) < FEWEST_PROP_MARKERS or is_complete:
            continue
        for marker, point in _find_model(model, cloud.points[frame, slots], known_markers):
            tracklet = tracklets[point]
            if tracklet_markers[tracklet] < 0 and marker not in tracklet_markers[cloud.overlapping(tracklet)]:
                tracklet_markers[tracklet] = marker


def _find_model(model: Array, points: Array, known_markers: Array) -> list[tuple[int, int]]:
    """Return the pairs of a marker of the (M, 3) model and the one of the (N, 3) points that it lies on.

    As in RANSAC, each triangle of points that is congruent to one of the model's gives a pose. The pose wins that lays
    most markers on points, with a pair counting twice if it agrees with the points' (N,) known markers.
    """
    hypotheses = _congruent_triangles(model, points)
    if not hypotheses:
        return []
    rotations, translations = rigid_alignment(model, np.array(hypotheses))
    posed = model @ rotations.swapaxes(1, 2) + translations[:, None]
    distances = np.linalg.norm(posed[:, :, None] - points, axis=3)
    is_inlier = distances < MATCH_DISTANCE
    is_known_pair = known_markers == np.arange(len(model))[:, None]
    pair_scores = 1 - distances + is_known_pair  # the distances, being small, only break ties
    best = (is_inlier * pair_scores).sum(axis=(1, 2)).argmax()
    return [(int(marker), int(point)) for marker, point in np.argwhere(is_inlier[best])]


def _congruent_triangles(model: Array, points: Array) -> list[Array]:
    """Return an (M, 3) array for each way to lay three of the model's markers on points: those points, and NaN."""
    model_sides = np.linalg.norm(model[:, None] - model, axis=2)
    point_sides = np.linalg.norm(points[:, None] - points, axis=2)
    hypotheses = []
    for a, b, c in islice(combinations(range(len(model)), 3), MOST_TRIANGLES):
        # The pairs that fit the first side are few, and only those are tried with every third point.
        firsts, seconds = np.nonzero(np.abs(point_sides - model_sides[a, b]) < RIGID_TOLERANCE)
        fits_first = np.abs(point_sides[firsts] - model_sides[a, c]) < RIGID_TOLERANCE
        fits_second = np.abs(point_sides[seconds] - model_sides[b, c]) < RIGID_TOLERANCE
        for pair, third in np.argwhere(fits_first & fits_second):
            hypothesis = np.full(model.shape, np.nan)
            hypothesis[[a, b, c]] = points[[firsts[pair], seconds[pair], third]]
            hypotheses.append(hypothesis)
    return hypotheses
