"""Mend the swapped labels of a take, before anything is fitted to them."""

from dataclasses import replace

import numpy as np
import torch

from ...arrays import Array
from ...capture.preparation import Recognised
from ...capture.recognition import Match
from ...capture.take import PINNED, Take
from ...runtime.progress_shares import Advance, unwatched
from ..file_labels import meaningful_columns
from .exchanges import mend_exchanges
from .mended_take import MendedTake
from .network_opinion import NetworkOpinion
from .site_geometry import SiteGeometry
from .stretches import mend_stretches
from .tracks import MOST_LABELS, LabelTracks, own_sources
from .twins import Twins

FEWEST_LABELS = 4  # that can have a shape with a handedness
CONTEXT_SECONDS = 30  # before and after a range; one that lies within a crossing shows no sign of it
MENDED_CONFIDENCE = 0.99  # less than the 1 of the file's own labels, and not in doubt


def mend_swaps(recognised: Recognised, relabel: bool, device: torch.device, advance: Advance = unwatched) -> MendedTake:
    """Return the take with its swaps undone, if it may be relabelled. Pinned samples and muted markers stay."""
    take = recognised.take
    sources = own_sources(*take.points.shape[:2])
    columns = np.flatnonzero(_checked_columns(recognised)) if relabel else np.zeros(0, int)
    if not FEWEST_LABELS <= len(columns) <= MOST_LABELS:
        return MendedTake(take, sources, ())

    reach = round(CONTEXT_SECONDS * take.rate)
    context = recognised.whole.between(take.first_frame - reach, take.last_frame + reach)
    labelled = context.select(tuple(take.labels[column] for column in columns))
    true_sources, exchanged = _true_sources(labelled, recognised.matches, device, advance)
    start = take.first_frame - context.first_frame
    sources = sources.copy()
    sources[:, columns] = columns.astype(sources.dtype)[true_sources[start : start + len(sources)]]
    pairs = tuple((labelled.labels[first], labelled.labels[second]) for first, second in np.sort(exchanged))
    return MendedTake(_rearranged(take, sources), sources, pairs)


def _checked_columns(recognised: Recognised) -> Array:
    """Return the (C,) mask of the labels that mean something, and whose points may pose a body."""
    off_skin = recognised.off_skin
    joints = {*off_skin.centres, *(label for match in recognised.matches for label in match.keypoints)}
    unused = {*recognised.muted, *(set(off_skin.labels) - joints)}
    return meaningful_columns(recognised, relabel=True) & ~np.isin(recognised.take.labels, list(unused))


def _true_sources(
    take: Take, matches: tuple[Match, ...], device: torch.device, advance: Advance
) -> tuple[Array, Array]:
    """Return the (F, K) column that has the points of each label, and the (M, 2) pairs that are wrong throughout."""
    is_pinned = np.zeros(take.seen.shape, bool) if take.confidence is None else take.confidence == PINNED
    tracks = LabelTracks(take.metres, is_pinned, take.rate)
    twins = Twins.of(take.labels, tracks.sample())
    mend_stretches(tracks, twins, advance)

    performers = [
        {marker: match.sites[label] for marker, label in enumerate(take.labels) if label in match.sites}
        for match in matches
    ]
    all_sites = {marker: site for sites in performers for marker, site in sites.items()}
    network = NetworkOpinion(take.labels, all_sites, twins, device)
    exchanged = mend_exchanges(tracks, twins, SiteGeometry(performers, tracks.sample()), network)
    return tracks.sources, exchanged


def _rearranged(take: Take, sources: Array) -> Take:
    """Return the take with the points of the (F, C) columns."""
    is_moved = sources != np.arange(len(take.labels))
    if not is_moved.any():
        return take
    confidence = np.ones(sources.shape, np.float32) if take.confidence is None else take.confidence
    points = np.take_along_axis(take.points, sources[..., None], axis=1)
    return replace(take, points=points, confidence=np.where(is_moved, np.float32(MENDED_CONFIDENCE), confidence))
