"""Group a take's labels and tracklets into performers, and start a marker set for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string import digits

import numpy as np

from ..arrays import Array
from ..capture.layout import label_key
from ..capture.recognition import FEWEST_MARKERS, Match
from ..capture.take import Take
from ..runtime.progress_shares import Advance, in_shares
from .chest_tracking import tracklet_performers
from .file_labels import FileLabels
from .inference.label_hints import LabelHints
from .inference.predictions import Predictions, predict
from .marker_set import Marker, MarkerSet
from .prop_detection import FEWEST_PROP_MARKERS, rigid_groups
from .tracklets import Cloud

# Each is the network's mean probability that a label's points are on a body.
POSSIBLY_ON_BODY = 0.1  # above this a label joins a performer; it is low, because a fitted body can still reject it
LIKELY_ON_BODY = 0.5  # above this a label counts towards making its prefix a performer, and not a prop

MOST_FOREIGN_POINTS = 0.1  # the share of points that are not a performer's, above which the network looks again


def group_into_performers(
    take: Take,
    matches: Sequence[Match],
    cloud: Cloud,
    file_labels: FileLabels,
    predictions: Predictions,
    hints: LabelHints,
    advance: Advance,
) -> list[MarkerSet]:
    """Return a marker set for each performer, with the markers that the file has labels for.

    A layout's match or a subject prefix says whose a label is. Everything else goes by the chests that it points to.
    """
    on_body = _columns_on_body(take, file_labels, predictions)
    prefixes = np.array([label_key(_prefix(label)) for label in take.labels])
    subjects = _subjects(take, matches, prefixes, on_body)
    may_be_on_body = on_body > POSSIBLY_ON_BODY
    column_performers = _performers_by_label(take, subjects, prefixes, may_be_on_body)

    # A tracklet without a label has the column -1, and what that index takes is not used.
    tracklet_columns = cloud.per_tracklet(file_labels.columns)
    has_label = tracklet_columns >= 0
    performers = tracklet_performers(cloud, predictions, np.where(has_label, column_performers[tracklet_columns], -1))

    # A label without a prefix goes whole to the performer who has most of its points, which may be nobody.
    for column in np.flatnonzero((column_performers < 0) & may_be_on_body & (prefixes == "")):
        is_in_column = tracklet_columns == column
        point_counts = np.bincount(performers[is_in_column] + 1, cloud.lengths[is_in_column])
        column_performers[column] = point_counts.argmax() - 1
    performers = np.where(has_label, column_performers[tracklet_columns], performers)
    point_performers = cloud.per_point(performers)[predictions.frames]

    unnamed_count = max(0, point_performers.max() + 1 - len(subjects))
    identities = [*subjects.items(), *[("", None)] * unnamed_count]
    marker_sets = []
    for performer, ((subject, match), advance_own) in enumerate(in_shares(identities, advance)):
        own_predictions = _predictions_for(point_performers == performer, cloud, predictions, hints, advance_own)
        own_columns = np.flatnonzero(column_performers == performer)
        markers = _labelled_markers(take, match, own_columns, hints)
        marker_sets.append(_marker_set(subject, match, markers, file_labels, own_predictions))
    return marker_sets


def _prefix(label: str) -> str:
    return label.rpartition(":")[0]


def _columns_on_body(take: Take, file_labels: FileLabels, predictions: Predictions) -> Array:
    """Return the (C,) mean probability that the points with each column's label are on a body."""
    columns = file_labels.columns[predictions.frames]
    has_label = columns >= 0
    look_counts = np.bincount(columns[has_label], predictions.shown[has_label], len(take.labels))
    sums = np.bincount(columns[has_label], predictions.on_body[has_label], len(take.labels))
    on_body = sums / look_counts.clip(1)

    # A prop's marker beside the hand looks like the hand's, so a rigid group of numbered labels is judged as one.
    stems = np.array([label.rstrip(digits) for label in take.labels])
    for stem, count in Counter(stems).items():
        if count < FEWEST_PROP_MARKERS:
            continue
        series = np.flatnonzero((stems == stem) & (look_counts > 0))
        trajectories = take.select(tuple(take.labels[column] for column in series)).metres
        for group in rigid_groups(trajectories):
            on_body[series[group]] = np.median(on_body[series[group]])
    return on_body


def _subjects(take: Take, matches: Sequence[Match], prefixes: Array, on_body: Array) -> dict[str, Match | None]:
    """Return the performers whom the labels name, each with their match, or None if no layout knows their labels."""
    subjects: dict[str, Match | None] = {match.subject: match for match in matches}
    for label, prefix in zip(take.labels, prefixes):
        if not prefix or prefix in map(label_key, subjects):
            continue
        body_marker_count = (on_body[prefixes == prefix] > LIKELY_ON_BODY).sum()
        if body_marker_count >= FEWEST_MARKERS:
            subjects[_prefix(label)] = None
    return subjects


def _performers_by_label(
    take: Take, subjects: dict[str, Match | None], prefixes: Array, may_be_on_body: Array
) -> Array:
    """Return each column's (C,) performer, counted through `subjects`, or -1 where its label does not tell."""
    performers = np.full(len(take.labels), -1)
    for performer, (subject, match) in enumerate(subjects.items()):
        has_prefix = (prefixes == label_key(subject)) & (prefixes != "")
        performers[has_prefix & may_be_on_body] = performer
        if match:
            performers[[take.labels.index(label) for label in match.sites]] = performer
    return performers


def _predictions_for(
    is_own: Array, cloud: Cloud, predictions: Predictions, hints: LabelHints, advance: Advance
) -> Predictions:
    """Return the predictions for one performer's (B, N) points. Many foreign points would have misled the network."""
    if is_own.sum() < (1 - MOST_FOREIGN_POINTS) * predictions.shown.sum():
        return predict(
            predictions.labeler, cloud, predictions.frames, is_own, hints.points, predictions.magnification, advance
        )
    return replace(predictions, shown=predictions.shown & is_own)


def _labelled_markers(take: Take, match: Match | None, columns: Array, hints: LabelHints) -> list[Marker]:
    """Return a marker for each of these columns, with what its label says of it."""
    sites = match.sites if match else {}
    markers = []
    for column in columns.tolist():
        named = hints.likelihoods[column]
        site = sites.get(take.labels[column])
        markers.append(Marker(np.zeros(len(named)), column, site, meaning=hints.meanings[column], named=named))
    return markers


def _marker_set(
    subject: str, match: Match | None, markers: list[Marker], file_labels: FileLabels, predictions: Predictions
) -> MarkerSet:
    """Return a marker set in which each of these markers has the points of its column."""
    columns = [marker.column for marker in markers]
    column_markers = np.full(max([file_labels.columns.max(), *columns]) + 2, -1)  # the last is for the column -1
    column_markers[columns] = np.arange(len(columns))
    marker_set = MarkerSet(subject, match, predictions, markers, column_markers[file_labels.columns])
    marker_set.update_distributions()
    return marker_set
