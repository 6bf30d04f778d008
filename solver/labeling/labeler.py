"""Label a take, whatever labels it already has: all, some, a lab's own, or none."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from string import digits

import numpy as np
import torch

from ..arrays import Array
from ..capture.layout import label_key
from ..capture.preparation import Recognised
from ..capture.recognition import FEWEST_MARKERS, NO_LABEL, Match, anonymous, bare
from ..capture.take import PINNED, Take
from ..errors import FleshoutError, listed
from ..options import Options
from .gathering import gathered
from .grouping import owners
from .labelling import Labelling
from .linking import link
from .marker_set import LEAST_PRESENCE, Marker, MarkerSet
from .naming import exchange_labels, mark_fingers, move_sites, name_markers
from .network import load_labeler
from .predictions import Predictions, key_frames, read_points
from .prop_detection import rigid_groups
from .refinement import LabelRefiner
from .tracklets import Cloud

LEAST_REAL = 0.1  # the network's belief that a labelled point is on a body, below which the body is not asked
CHECKING = 0.3  # the share of the key frames that is enough to check a labelled take
STRANGERS = 0.1  # the share of other points among a performer's at which the network looks again without them


def label_take(
    recognised: Recognised,
    options: Options,
    device: torch.device,
    progress: Callable[[float], None],
    with_bodies: bool = True,
) -> Labelling:
    """Without bodies, the network's votes stand."""
    take = recognised.take
    layout = recognised.layout
    muted = recognised.muted
    matches = list(recognised.matches)
    matched = {label for match in matches for label in match.sites}
    named = _named(take, matched, layout is not None, options.relabel)
    used = np.array([label not in muted for label in take.labels]) & (named | options.relabel)
    if not used.any() and not options.relabel:
        raise FleshoutError(f"{take.name} has no labels to keep; let Fleshout label it.")
    if not options.relabel and all(label in matched for label in np.array(take.labels)[used]) and matches:
        return gathered(take, matches)
    pinned = np.full(take.seen.shape, not options.relabel) | (take.confidence is not None and take.confidence == PINNED)
    pinned &= named | np.isin(take.labels, list(anonymous(take)))
    given = np.broadcast_to(np.where(named, np.arange(len(named)), -1), pinned.shape)
    cloud = link(np.where(used[:, None], take.metres, np.nan), take.rate, 2 * given + pinned)
    given, pinned = (np.take_along_axis(values, cloud.columns, axis=1) for values in (given, pinned))
    given = np.where(cloud.seen, given, -1)

    frames = key_frames(cloud, CHECKING if (given >= 0).mean() > 0.99 * cloud.seen.mean() and matched else 1)
    if not len(frames):
        return gathered(take, matches)
    evidence = read_points(load_labeler(device), cloud, frames, cloud.seen[frames])
    progress(0.15)
    settling = LabelRefiner(cloud, given, pinned, _figures(take, cloud, given, evidence, matches))

    def rename() -> None:
        for figure in settling.figures:
            mark_fingers(figure, take.labels)
            figure.layout = name_markers(figure, layout)

    settling.by_votes()
    chosen = set(given[pinned].tolist())
    exchanged = [pair for figure in settling.figures for pair in exchange_labels(figure, chosen)]
    moved = [take.labels[column] for figure in settling.figures for column in move_sites(figure)]
    rename()
    if (
        with_bodies
        and settling.figures
        and (settling.unsure() or any(m.site is None for f in settling.figures for m in f.markers))
    ):
        settling.by_bodies(options, device, rename, lambda done: progress(0.25 + 0.75 * done))
    if not settling.figures:
        return gathered(take, matches)
    labelling = gathered(take, matches, settling, exchanged)
    elsewhere = [f"These markers are not where their layout has them, and were placed anew: {listed(moved)}."]
    return replace(labelling, warnings=(*labelling.warnings, *elsewhere * bool(moved)))


def _named(take: Take, matched: set[str], layout_given: bool, relabel: bool) -> Array:
    """(C,) the columns whose labels count. One that no layout knows and that is seldom seen is a scrap of another."""
    nameless = {label for label in anonymous(take) if relabel or NO_LABEL.fullmatch(bare(label))}
    counts = take.seen.sum(axis=0)
    counting = (counts >= LEAST_PRESENCE * counts.max()) & [label not in nameless for label in take.labels]
    if take.confidence is not None:  # an earlier labelling's own names give way to a layout, and the user's never do
        counting &= (take.confidence == 1).any(axis=0) | (not layout_given)
        counting |= (take.confidence == PINNED).any(axis=0) & [label not in nameless for label in take.labels]
    return counting & bool(matched or not layout_given) | [label in matched for label in take.labels]


def _figures(take: Take, cloud: Cloud, given: Array, evidence: Predictions, matches: list[Match]) -> list[MarkerSet]:
    """One for each performer, with the markers that have labels."""
    keyed, count = given[evidence.frames], len(take.labels)
    reads = np.bincount(keyed[keyed >= 0], evidence.read[keyed >= 0], count)
    real = np.bincount(keyed[keyed >= 0], evidence.real[keyed >= 0], count) / reads.clip(1)
    stems = np.array([label.rstrip(digits) for label in take.labels])
    for series in (np.flatnonzero(stems == stem) for stem, size in Counter(stems).items() if size > 2):
        for group in rigid_groups(take.select(tuple(take.labels[column] for column in series)).metres):
            real[series[group]] = np.median(real[series[group]])  # a prop's marker by the hand looks like the hand's
    prefixes = np.array([label_key(label.rpartition(":")[0]) for label in take.labels])
    subjects: dict[str, Match | None] = {match.subject: match for match in matches}
    for label, prefix in zip(take.labels, prefixes):
        if (
            prefix
            and prefix not in map(label_key, subjects)
            and (real[prefixes == prefix] > 0.5).sum() >= FEWEST_MARKERS
        ):
            subjects[label.rpartition(":")[0]] = None
    numbers = np.full(count + 1, -1)
    for number, (subject, match) in enumerate(subjects.items()):
        numbers[:-1][(prefixes == label_key(subject)) & (prefixes != "") & (real > LEAST_REAL)] = number
        numbers[[take.labels.index(label) for label in (match.sites if match else ())]] = number
    columns = given.ravel()[cloud.firsts]
    owned = owners(cloud, evidence, numbers[columns])
    for column in np.flatnonzero((numbers[:-1] < 0) & (real > LEAST_REAL) & (prefixes == "")):
        numbers[column] = np.bincount(owned[columns == column] + 1, cloud.lengths[columns == column]).argmax() - 1
    owned = cloud.spread(np.where(columns >= 0, numbers[columns], owned))[evidence.frames]

    figures = []
    for number in range(max(owned.max() + 1, len(subjects))):
        subject, match = list(subjects.items())[number] if number < len(subjects) else ("", None)
        if (owned == number).sum() < (1 - STRANGERS) * evidence.read.sum():
            own = read_points(evidence.labeler, cloud, evidence.frames, owned == number)
        else:
            own = replace(evidence, read=evidence.read & (owned == number))
        labelled = np.flatnonzero(numbers[:-1] == number)
        sites = [match.sites.get(take.labels[column]) if match else None for column in labelled]
        markers = [Marker(np.zeros(len(own.labeler.patches)), int(c), site) for c, site in zip(labelled, sites)]
        holders = np.full(count + 1, -1)
        holders[labelled] = np.arange(len(labelled))
        figures.append(MarkerSet(subject, match, own, markers, holders[given]))
        figures[-1].learn_kernels()
    return figures
