"""Thin out a cloud that is cluttered with ghosts, so that they neither mislead the network nor fill the memory.

Clutter is a crowd of tracklets that have no label and go nowhere. It is of two kinds:

    fleeting  They are soon over. The network is not shown them, but those beside a performer stay in the cloud, where a
              fitted body can find the scraps of a marker among them.
    fixed     They last, and only jitter. Those that stay nearest to what moves may be on planted feet, and are kept.

Whatever is left out of the cloud ends as a ghost. Where nothing moves, nothing is clutter.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..capture.recognition import FEWEST_MARKERS
from ..runtime.progress_shares import Advance, advancing, unwatched
from .file_labels import FileLabels
from .neighbours import nearest_in_frames
from .tracklets import Cloud

CELL = 0.1  # metres; points in one cell of a grid count as one, so that a face's dense markers are no crowd
FLEETING_SECONDS = 0.5  # a marker is mostly followed for longer
JITTER_EXTENT = 0.025  # metres within which a reflection stays
CHANCE_FRAMES = 2  # over which flickering ghosts are linked by chance, and so seem to move
MOST_FLEETING = 50  # points in a frame, or as many as the others; a fast performer's tracklets may all be that short
REACH = 0.3  # metres from a marker to the nearest other one, within which a fitted body could claim a scrap of it

FIXED_WANDER = 0.0015  # metres; someone who stands still sways further
MOST_FIXED = 100  # points in a frame; a set's furniture and a few people's feet come to fewer
KEPT_FIXED = 20  # points in a frame that stay when there are more; another 20 beside a body would cost it a marker
# A fixed point's remoteness is mean(d) + UNSTEADINESS_WEIGHT · std(d), of its distance d from the nearest moving one.
UNSTEADINESS_WEIGHT = 5
MOST_REMOTENESS = 0.7  # metres; a planted toe is nearer than that to its knee
MOST_NEAR_FIXED = 60  # points in a frame within that; among more, the nearest are ghosts too, and none is kept
PROBED_FRAMES = 100  # that tell which fixed points are near a performer

MOST_SHOWN = 1000  # points in a frame, which is 18 performers; attention costs their square
BATCH_FRAMES = 256  # bounds the memory of the search for neighbours

SWAMPED = (
    "So many points stand still around the performer that all of them were taken for reflections; "
    "if a foot never moves, label its markers yourself."
)


class Thinned(NamedTuple):
    cloud: Cloud
    file_labels: FileLabels
    shown: Array  # (F, N) the points that the network may be shown
    warnings: tuple[str, ...] = ()


def thin_out(cloud: Cloud, file_labels: FileLabels, advance: Advance = unwatched) -> Thinned:
    """Return the cloud and its labels without the clutter. A cloud that has none is returned as it is."""
    has_label = cloud.per_tracklet(file_labels.columns) >= 0
    is_idle = ~has_label & (cloud.extents < JITTER_EXTENT)
    is_brief = cloud.lengths < FLEETING_SECONDS * cloud.rate
    is_soon_over = is_brief & (2 * cloud.lengths < len(cloud.points))  # in a very short take, every marker is brief
    is_fleeting = is_soon_over & (is_idle | (~has_label & (cloud.lengths <= CHANCE_FRAMES)))
    is_scenery, is_swamped = _scenery(cloud, is_idle & ~is_brief, is_fleeting)

    fleeting = cloud.per_point(is_fleeting, False)
    others = cloud.per_point(~is_fleeting & ~is_scenery, False)
    other_counts = others.sum(axis=1)
    is_crowded = _fill_more_cells(cloud, fleeting, other_counts.clip(MOST_FLEETING))
    is_cluttered = is_crowded & (other_counts >= FEWEST_MARKERS)
    hidden = fleeting & is_cluttered[:, None]
    shown = _at_most_shown(cloud, has_label, (others | fleeting) & ~hidden)
    if (shown == cloud.seen).all():
        return Thinned(cloud, file_labels, shown)

    is_kept = has_label.copy()
    is_kept[cloud.tracklets[shown]] = True
    frames = np.flatnonzero(hidden.any(axis=1))
    is_kept[cloud.tracklets[frames][_distances(cloud, frames, hidden, shown, advance) < REACH]] = True
    thinned, slots = cloud.with_only(is_kept)

    def carried_over(values: Array, padding: int) -> Array:
        return np.where(thinned.seen, np.take_along_axis(values, slots, axis=1), values.dtype.type(padding))

    labels = FileLabels(carried_over(file_labels.columns, -1), carried_over(file_labels.pinned, False))
    return Thinned(thinned, labels, carried_over(shown, False), (SWAMPED,) if is_swamped else ())


def _scenery(cloud: Cloud, is_idle: Array, is_fleeting: Array) -> tuple[Array, bool]:
    """Return those of the (T,) lasting and idle tracklets that are left out, and whether they swamp the performer."""
    is_scenery = np.zeros_like(is_idle)
    frame_count = len(cloud.points)
    if cloud.lengths[is_idle].sum() <= MOST_FIXED * frame_count:
        return is_scenery, False
    is_fixed = is_idle & (cloud.wanders < FIXED_WANDER)
    fixed = cloud.per_point(is_fixed, False)
    moving = cloud.per_point(~is_fixed & ~is_fleeting, False)
    is_crowded = _fill_more_cells(cloud, fixed, np.full(frame_count, MOST_FIXED))
    frames = np.flatnonzero(is_crowded & (moving.sum(axis=1) >= FEWEST_MARKERS))
    frames = frames[:: 1 + len(frames) // PROBED_FRAMES]
    if not len(frames):
        return is_scenery, False

    # A marker on a planted foot stays close to one that moves, and at much the same distance.
    distances = _distances(cloud, frames, fixed, moving)[fixed[frames]]
    probed, looks, look_counts = np.unique(
        cloud.tracklets[frames][fixed[frames]], return_inverse=True, return_counts=True
    )
    means = np.bincount(looks, distances) / look_counts
    sigmas = np.sqrt(np.bincount(looks, (distances - means[looks]) ** 2) / look_counts)
    remoteness = means + UNSTEADINESS_WEIGHT * sigmas
    presences = look_counts / len(frames)
    is_near = remoteness < MOST_REMOTENESS
    is_swamped = bool(presences[is_near].sum() > MOST_NEAR_FIXED)
    nearest_first = np.argsort(remoteness)
    is_near[nearest_first] &= presences[nearest_first].cumsum() <= KEPT_FIXED
    is_scenery[probed] = is_swamped | ~is_near
    return is_scenery, is_swamped


def _fill_more_cells(cloud: Cloud, points: Array, limits: Array) -> Array:
    """Return the (F,) mask of the frames in which the points of an (F, N) mask are in more cells than (F,) limits."""
    is_over = points.sum(axis=1) > limits
    cells = np.floor(cloud.points[is_over] / CELL) @ (1, 1e4, 1e8)  # one number for each cell within a kilometre
    ordered = np.sort(np.where(points[is_over], cells, np.nan))  # NaN sorts last
    is_over[is_over] = 1 + (np.diff(ordered) > 0).sum(axis=1) > limits[is_over]
    return is_over


def _at_most_shown(cloud: Cloud, has_label: Array, shown: Array) -> Array:
    """Return the (F, N) mask with at most MOST_SHOWN points a frame: the labelled ones, then those that go furthest."""
    if shown.sum(axis=1).max() <= MOST_SHOWN:
        return shown
    merits = np.where(shown, cloud.per_point(cloud.extents + has_label * cloud.extents.max()), -1)
    is_chosen = np.zeros_like(shown)
    np.put_along_axis(is_chosen, np.argpartition(-merits, MOST_SHOWN, axis=1)[:, :MOST_SHOWN], True, axis=1)
    return shown & is_chosen


def _distances(cloud: Cloud, frames: Array, points: Array, others: Array, advance: Advance = unwatched) -> Array:
    """Return the (B, N) metres from the points of an (F, N) mask to the nearest of another mask's, in (B,) frames.

    Points that are not in the first mask count as very far off.
    """
    distances = []
    for batch in advancing(np.split(frames, range(BATCH_FRAMES, len(frames), BATCH_FRAMES)), advance):
        asking, found = (np.where(mask[batch, :, None], cloud.points[batch], np.nan) for mask in (points, others))
        _, (squares,) = nearest_in_frames(asking, found, 1)
        distances.append(np.sqrt(squares, dtype=np.float32))
    return np.concatenate(distances)
