"""Turn the words of a take's labels into hints for the network.

A strange or partial marker set can look like any part of a body. Its labels nearly always say which part it is.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...capture.label_words import Meaning, meanings_of
from ...capture.preparation import Recognised
from ...capture.recognition import without_subject
from ..file_labels import FileLabels
from ..tracklets import Cloud
from .named_skin import named_patches
from .network import TrainedNetwork
from .predictions import PointHints, predict

# A take is mirrored if the network, without hints, has nearly all of its labels where they belong on the other side.
MIRROR_FRAMES = 12  # key frames that are enough to tell
FEWEST_SIDED = 5  # labels on each side; one arm alone may well look like its mirror image
LEAST_MIRRORED_LIKELIHOOD = 0.25  # of a label's mirrored meaning, as a mean over the network's places for its marker
MIRRORED_SHARE = 0.85  # of the labels; a body that is only taken to face the wrong way has its landmarks wrong


@dataclass(frozen=True, eq=False)
class LabelHints:
    meanings: list[Meaning]  # for each of the take's C columns, with the sides as the points have them
    likelihoods: Array  # (C, P) of each meaning on the network's patches
    points: PointHints | None  # None if the network needs no hints


def hints_from_labels(
    recognised: Recognised, labeler: TrainedNetwork, cloud: Cloud, file_labels: FileLabels, frames: Array
) -> LabelHints:
    """Return the hints for the (B,) key frames.

    A take whose labels are all a layout's gets none, so that the network's check of those labels is its own opinion.
    """
    labels = recognised.take.labels
    is_in_use = np.isin(np.arange(len(labels)), file_labels.columns[frames])
    layout_labels = {label for match in recognised.matches for label in match.sites}
    if layout_labels.issuperset(np.array(labels)[is_in_use]):
        return LabelHints([Meaning()] * len(labels), np.zeros((len(labels), len(labeler.patches)), np.float32), None)

    meanings = [Meaning()] * len(labels)
    for subject, columns in _columns_by_subject(recognised, is_in_use).items():
        said = meanings_of([without_subject(labels[column], subject) for column in columns])
        mirrored = [replace(meaning, side=-meaning.side) for meaning in said]
        if match := next((match for match in recognised.matches if match.subject == subject), None):
            is_mirrored = match.mirrored
        else:
            is_mirrored = _network_agrees(dict(zip(columns, mirrored)), labeler, cloud, file_labels, frames)
        for column, meaning in zip(columns, mirrored if is_mirrored else said):
            meanings[column] = meaning
    likelihoods = named_patches(labeler).likelihoods([*meanings, Meaning()])  # the last is for the column -1
    points = PointHints(likelihoods, file_labels.columns[frames]) if any(meanings) else None
    return LabelHints(meanings, likelihoods[:-1], points)


def _columns_by_subject(recognised: Recognised, is_in_use: Array) -> dict[str, list[int]]:
    """Return the columns in use by their prefix, which ends in a colon or is the name of a recognised performer."""
    subjects = [match.subject for match in recognised.matches if match.subject]
    columns = defaultdict(list)
    for column in np.flatnonzero(is_in_use).tolist():
        label = recognised.take.labels[column]
        prefix = label.rpartition(":")[0] or next(filter(label.startswith, subjects), "")
        columns[prefix].append(column)
    return columns


def _network_agrees(
    meanings: dict[int, Meaning], labeler: TrainedNetwork, cloud: Cloud, file_labels: FileLabels, frames: Array
) -> bool:
    """Return whether the network, without hints, plainly has one subject's columns where these meanings say."""
    named_sides = np.array([meaning.side for meaning in meanings.values()])
    if min((named_sides > 0).sum(), (named_sides < 0).sum()) < FEWEST_SIDED:
        return False
    frames = frames[:: 1 + len(frames) // MIRROR_FRAMES]
    numbers = np.full(max(file_labels.columns.max(), *meanings) + 2, -1)  # the last is for the column -1
    numbers[list(meanings)] = np.arange(len(meanings))
    point_numbers = numbers[file_labels.columns[frames]]
    predictions = predict(labeler, cloud, frames, point_numbers >= 0)
    distributions = predictions.mean_distributions(point_numbers, len(meanings))
    likelihoods = (distributions * named_patches(labeler).likelihoods(list(meanings.values()))).sum(axis=1)
    return bool((likelihoods[named_sides != 0] > LEAST_MIRRORED_LIKELIHOOD).mean() > MIRRORED_SHARE)
