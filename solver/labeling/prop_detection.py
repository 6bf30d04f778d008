"""Detect props: three or more markers that are on no body and keep their distances, or several such groups as one."""

import warnings
from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from ..arrays import Array
from ..geometry.procrustes import rigid_alignment
from ..geometry.vectors import length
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
# These three bound the time that the search takes.
SAMPLED_FRAMES = 400  # in which distances are compared
MOST_TRACKLETS = 120  # the longest, among which props are looked for
MOST_TRIANGLES = 20  # of a prop's markers, by which it is recognised after a gap


def rigid_groups(trajectories: Array, fewest_frames: float = 1) -> list[list[int]]:
    """Return the groups of (F, M, 3) trajectories in which every pair keeps its distance.

    The trajectories are in metres, and NaN where unseen. A pair must be seen together in `fewest_frames`. The groups
    are cliques that are grown greedily, so earlier trajectories are preferred.
    """
    is_rigid = _rigid_pairs(trajectories, fewest_frames)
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
            groups.append(group)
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
    groups: list[list[int]] = []
    for number, part in enumerate(parts):
        for group in groups:
            if all(_move_as_one(parts[member], part) for member in group):
                group.append(number)
                break
        else:
            if part.shape[1] > 1:
                groups.append([number])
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
    return _lengths_and_sigmas(length(trajectories[:, :, None] - others[:, None]))


def _move_as_one(first: Array, second: Array) -> bool:
    """Return whether two parts' (F, M, 3) markers keep all their distances, but for flex, while both of them move.

    Parts that lie still keep their distances too, whether they are joined or not.
    """
    stride = 1 + len(first) // SAMPLED_FRAMES
    first = first[::stride]
    second = second[::stride]
    distances = np.linalg.norm(first[:, :, None] - second[:, None], axis=3)
    shared_frames = np.flatnonzero(np.isfinite(distances).any(axis=(1, 2)))
    moving_frames = shared_frames[_is_displaced(first[shared_frames]) & _is_displaced(second[shared_frames])]
    if len(moving_frames) < FEWEST_MOVING_FRAMES:
        return False
    # Each is judged by itself, or a long rest would hide a short time in which they part, and the other way round.
    for frames in (shared_frames, moving_frames):
        lengths, sigmas = _lengths_and_sigmas(distances[frames])
        if (2 * sigmas > RIGID_TOLERANCE + FLEX * lengths).any() or np.nanmin(lengths) > LONGEST_SIDE:
            return False
    return True


def _is_displaced(points: Array) -> Array:
    """Return the (F,) mask of the frames in which one of (F, M, 3) markers is well away from its median place."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for a marker that is never seen
        return (np.linalg.norm(points - np.nanmedian(points, axis=0), axis=2) > LEAST_EXTENT).any(axis=1)


def _rigid_pairs(trajectories: Array, fewest_frames: float) -> Array:
    """Return the (M, M) mask of the pairs of (F, M, 3) trajectories that could be on one prop."""
    stride = 1 + len(trajectories) // SAMPLED_FRAMES
    sampled = trajectories[::stride]
    distances = np.linalg.norm(sampled[:, :, None] - sampled[:, None], axis=3)
    lengths, sigmas = _lengths_and_sigmas(distances)
    is_constant = 2 * sigmas < RIGID_TOLERANCE
    has_prop_size = (lengths > SHORTEST_SIDE) & (lengths < LONGEST_SIDE)
    shared_frames = np.isfinite(distances).sum(axis=0) * stride
    return is_constant & has_prop_size & (shared_frames >= fewest_frames)


def _lengths_and_sigmas(distances: Array) -> tuple[Array, Array]:
    """Return the median of (F, M, N) distances, and their standard deviation about it without the FAULTY_SHARE.

    Both are (M, N), and NaN for a pair that is never seen together.
    """
    counts = np.isfinite(distances).sum(axis=0)
    medians = np.take_along_axis(np.sort(distances, axis=0), counts[None] // 2, axis=0)[0]  # NaN sorts last
    squares = np.sort((distances - medians) ** 2, axis=0)
    kept_counts = counts - (FAULTY_SHARE * counts).astype(int)
    sums = np.take_along_axis(squares.cumsum(axis=0), kept_counts[None] - 1, axis=0)[0]
    return medians, np.sqrt(sums / kept_counts.clip(1))


def _trajectories(cloud: Cloud, tracklets: Array) -> Array:
    """Return the (F, M, 3) points of M tracklets, with NaN outside each one's frames."""
    points = cloud.in_tracklet_order(cloud.points)
    point_tracklets = cloud.in_tracklet_order(cloud.tracklets)
    trajectories = np.full((len(cloud.points), len(tracklets), 3), np.nan, np.float32)
    for column, tracklet in enumerate(tracklets):
        start = cloud.starts[tracklet]
        trajectories[start : start + cloud.lengths[tracklet], column] = points[point_tracklets == tracklet]
    return trajectories


def _extend_across_gaps(cloud: Cloud, is_free: Array, model: Array, tracklet_markers: Array) -> None:
    """Add to the (T,) `tracklet_markers` the free tracklets that the (M, 3) model's markers have across gaps.

    The prop is looked for at the start and in the middle of each free tracklet, forwards in time and then backwards.
    """
    starts = cloud.starts[is_free]
    middles = starts + cloud.lengths[is_free] // 2
    frames = np.unique(np.concatenate([starts, middles]))
    for frame in (*frames, *frames[::-1]):
        is_free_point = cloud.seen[frame] & is_free[cloud.tracklets[frame]]
        tracklets = cloud.tracklets[frame, is_free_point]
        known_markers = tracklet_markers[tracklets]
        is_complete = (known_markers >= 0).sum() >= min(len(tracklets), len(model))
        if len(tracklets) < FEWEST_PROP_MARKERS or is_complete:
            continue
        for marker, point in _find_model(model, cloud.points[frame, is_free_point], known_markers):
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
    is_same_length = np.abs(point_sides - model_sides[:, :, None, None]) < RIGID_TOLERANCE  # (M, M, N, N)
    hypotheses = []
    for a, b, c in islice(combinations(range(len(model)), 3), MOST_TRIANGLES):
        is_congruent = is_same_length[a, b][:, :, None] & is_same_length[a, c][:, None] & is_same_length[b, c]
        for corners in np.argwhere(is_congruent):
            hypothesis = np.full(model.shape, np.nan)
            hypothesis[[a, b, c]] = points[corners]
            hypotheses.append(hypothesis)
    return hypotheses
