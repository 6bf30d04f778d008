"""Decide which of a take's own labels count, and carry them over to its tracklets."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..arrays import Array
from ..capture.preparation import Recognised
from ..capture.recognition import NO_LABEL, anonymous_labels, without_subject
from ..capture.take import PINNED, Take
from ..errors import FleshoutError
from ..runtime.progress_shares import Advance, unwatched
from .linking import link_tracklets
from .tracklets import Cloud

# The share of the fullest column's points below which a label that no layout knows is taken for a scrap of another.
LEAST_COLUMN_PRESENCE = 0.12


@dataclass(frozen=True, eq=False)
class FileLabels:
    """What the take itself says of a cloud's points. All the points of a tracklet agree in it."""

    columns: Array  # (F, N) the column whose label each point has, or -1 if its label means nothing
    pinned: Array  # (F, N) the points that keep the label that they have, or their lack of one

    def without(self, points: Array) -> "FileLabels":
        """Return them with the points of an (F, N) mask pinned as ghosts, so that no marker gets those."""
        return FileLabels(np.where(points, -1, self.columns), self.pinned | points)


def meaningful_columns(recognised: Recognised, relabel: bool) -> Array:
    """Return the (C,) mask of the columns whose labels say which marker they are."""
    take = recognised.take
    matched = {label for match in recognised.matches for label in match.sites}
    is_matched = np.array([label in matched for label in take.labels], bool)
    is_layout_chosen = recognised.layout is not None
    if is_layout_chosen and not matched:  # the user wants that layout's names in place of the take's
        return is_matched

    # A numbered series, such as Channel1 to Channel41, counts as names only when the labels are to be kept.
    is_unmuted = recognised.is_unmuted
    anonymous = anonymous_labels(take.select(tuple(compress(take.labels, is_unmuted))))
    nameless = {label for label in anonymous if relabel or NO_LABEL.fullmatch(without_subject(label))}
    has_name = np.array([label not in nameless for label in take.labels], bool)
    point_counts = take.seen.sum(axis=0) * is_unmuted
    is_meaningful = has_name & (point_counts >= LEAST_COLUMN_PRESENCE * point_counts.max())
    if take.confidence is not None:
        if is_layout_chosen:  # the names that an earlier labelling gave yield to it; the file's have a confidence of 1
            is_meaningful &= (take.confidence == 1).any(axis=0)
        is_meaningful |= has_name & (take.confidence == PINNED).any(axis=0)
    return is_meaningful | is_matched


def columns_to_label(recognised: Recognised, is_meaningful: Array, relabel: bool) -> Array:
    """Return the (C,) mask of the columns whose points take part in the labelling."""
    take = recognised.take
    is_unmuted = recognised.is_unmuted
    if relabel:
        return is_unmuted
    is_kept = is_unmuted & is_meaningful
    if not is_kept.any():
        raise FleshoutError(f"{take.name} has no labels to keep; let Fleshout label it.")
    return is_kept


def link_take(
    take: Take, is_meaningful: Array, is_used: Array, relabel: bool, advance: Advance = unwatched
) -> tuple[Cloud, FileLabels]:
    """Link the points of the used columns into tracklets, and return those with their labels. The masks are (C,)."""
    pinned = _pinned_samples(take, is_meaningful, relabel)
    label_columns = np.where(is_meaningful, np.arange(len(take.labels)), -1)
    label_columns = np.broadcast_to(label_columns, pinned.shape)
    kinds = 2 * label_columns + pinned  # one number for each label, and another for that label when it is pinned
    points = np.where(is_used[:, None], take.metres, np.nan)
    cloud = link_tracklets(points, take.rate, kinds, advance)

    point_columns = np.take_along_axis(label_columns, cloud.columns, axis=1)
    pinned_points = np.take_along_axis(pinned, cloud.columns, axis=1)
    return cloud, FileLabels(np.where(cloud.seen, point_columns, -1), pinned_points)


def _pinned_samples(take: Take, is_meaningful: Array, relabel: bool) -> Array:
    """Return the (F, C) mask of the samples that the user chose, which are all of them if labels are to be kept."""
    pinned = np.full(take.seen.shape, not relabel)
    if take.confidence is not None:
        pinned |= take.confidence == PINNED
    is_anonymous = np.isin(take.labels, list(anonymous_labels(take)))  # a point that is pinned there stays a ghost
    return pinned & (is_meaningful | is_anonymous)
