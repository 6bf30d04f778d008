"""Rigid props: three or more markers that are on no body and keep their distances."""

import warnings
from itertools import combinations

import numpy as np

from ..arrays import Array
from .tracklets import Cloud

FEWEST = 3
RIGID = 0.004  # metres by which a distance on a prop may vary
SIZES = (0.015, 1.6)  # metres between two of its markers
LEAST_TRAVEL = 0.08  # metres; points without labels that stay put are reflections or the set
LEAST_SECONDS = 0.4
SAMPLES, MOST_TRACKS = 400, 120


def rigid_groups(tracks: Array, least_frames: float = 1) -> list[list[int]]:
    """Among (F, M, 3) metres, NaN where unseen. Earlier tracks are preferred."""
    step = 1 + len(tracks) // SAMPLES
    apart = np.linalg.norm(tracks[::step, :, None] - tracks[::step, None], axis=3)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        usual = np.nanmean(apart, axis=0)
        rigid = (np.nanstd(apart, axis=0) < RIGID / 2) & (usual > SIZES[0]) & (usual < SIZES[1])
    rigid &= np.isfinite(apart).sum(axis=0) * step >= least_frames
    groups, free = [], np.ones(len(rigid), bool)
    for first in range(len(rigid)):
        group = [first]
        for other in np.flatnonzero(rigid[first] & free & free[first]).tolist():
            group += [other] * bool(rigid[other, group].all())
        if len(group) >= FEWEST:
            groups.append(group)
            free[group] = False
    return groups


def moving_props(cloud: Cloud, free: Array) -> list[Array]:
    """For each prop among the (T,) free tracklets, each tracklet's (T,) marker on it or -1."""
    flat, ids = cloud.points.reshape(-1, 3)[cloud.order], cloud.ids.ravel()[cloud.order]
    worth = cloud.lengths * (free & (cloud.travels > LEAST_TRAVEL) & (cloud.lengths >= LEAST_SECONDS * cloud.rate))
    longest = np.argsort(-worth, kind="stable")[: min(MOST_TRACKS, np.count_nonzero(worth))]
    tracks = np.full((len(cloud.points), len(longest), 3), np.nan, np.float32)
    for track, tracklet in zip(tracks.swapaxes(0, 1), longest):
        track[cloud.starts[tracklet] :][: cloud.lengths[tracklet]] = flat[ids == tracklet]
    props, free = [], free.copy()
    for group in rigid_groups(tracks, LEAST_SECONDS * cloud.rate / 2):
        whole = np.flatnonzero(np.isfinite(tracks[:, group, 0]).all(axis=1))
        if len(whole) and free[longest[group]].all():
            markers = np.full(len(free), -1)
            markers[longest[group]] = np.arange(len(group))
            props.append(_followed(cloud, free, markers, tracks[whole[len(whole) // 2], group]))
            free &= props[-1] < 0
    return props


def rigid_motion(points: Array) -> tuple[Array, Array, Array]:
    """The frames in which three of (F, M, 3) points are seen, and in those the rotations and centres of the whole."""
    seen = np.isfinite(points[..., 0])
    model = points[seen.sum(axis=1).argmax()]
    seen &= np.isfinite(model[:, 0])
    frames = np.flatnonzero(seen.sum(axis=1) >= FEWEST)
    return frames, *_aligned(model - np.nanmean(model, axis=0), np.where(seen[frames, :, None], points[frames], np.nan))


def _aligned(model: Array, points: Array) -> tuple[Array, Array]:
    """The (F, 3, 3) rotations and (F, 3) shifts that take the (M, 3) model to the seen ones of (F, M, 3) points."""
    models = np.where(np.isfinite(points), model, np.nan)
    centres, model_centres = (np.nanmean(each, axis=1, keepdims=True) for each in (points, models))
    left, _, right = np.linalg.svd(
        np.nan_to_num(points - centres).swapaxes(1, 2) @ np.nan_to_num(models - model_centres)
    )
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    rotations = left @ right
    return rotations, (centres - model_centres @ rotations.swapaxes(1, 2))[:, 0]


def _followed(cloud: Cloud, free: Array, markers: Array, model: Array) -> Array:
    """Give the (M, 3) model's markers the other tracklets that they have before and after a gap."""
    moments = np.unique(np.r_[cloud.starts, cloud.starts + cloud.lengths // 2][np.tile(free, 2)])
    for frame in (*moments, *moments[::-1]):
        ids = cloud.ids[frame][cloud.seen[frame]]
        ids, points = ids[free[ids]], cloud.points[frame, : len(ids)][free[ids]]
        if len(ids) < FEWEST or (markers[ids] >= 0).sum() >= min(len(ids), len(model)):
            continue
        for marker, point in _recognised(model, points, markers[ids]):
            if markers[ids[point]] < 0 and marker not in markers[cloud.beside(ids[point])]:
                markers[ids[point]] = marker
    return markers


def _recognised(model: Array, points: Array, known: Array) -> list[tuple[int, int]]:
    """Pairs of a marker and a point, by the triangle that lays the model on most points and on the (N,) known ones."""
    apart, sides = (np.linalg.norm(each[:, None] - each, axis=2) for each in (points, model))
    alike, guesses = np.abs(apart - sides[:, :, None, None]) < RIGID, []
    for a, b, c in list(combinations(range(len(model)), 3))[:20]:
        for corners in np.argwhere(alike[a, b][:, :, None] & alike[a, c][:, None] & alike[b, c]):
            guesses.append(np.full(model.shape, np.nan))
            guesses[-1][[a, b, c]] = points[corners]
    if not guesses:
        return []
    rotations, shifts = _aligned(model, np.array(guesses))
    misses = np.linalg.norm((model @ rotations.swapaxes(1, 2) + shifts[:, None])[:, :, None] - points, axis=3)
    hits = misses < 1.5 * RIGID
    merits = (hits * (1 - misses + (known == np.arange(len(model))[:, None]))).sum(axis=(1, 2))
    return [(int(marker), int(point)) for marker, point in np.argwhere(hits[merits.argmax()])]
