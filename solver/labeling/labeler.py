"""Label a take, whatever labels it already has: all, some, a lab's own, or none."""

from collections.abc import Callable

import numpy as np
import torch

from ..arrays import Array
from ..capture.preparation import Recognised
from ..options import Options
from .file_labels import FileLabels, columns_to_label, link_take, meaningful_columns
from .gathering import gather, gather_unchanged
from .grouping import group_into_performers
from .label_state import LabelState
from .labelling import Labelling
from .naming import correct_sites, name_markers
from .network import load_labeler
from .predictions import key_frames, predict
from .refinement import needs_refinement, refine_with_bodies
from .tracklets import Cloud
from .voting import label_by_votes

FULLY_LABELLED = 0.99  # the share of its points with labels above which a take needs only to be checked
CHECKING_DENSITY = 0.3  # the share of the usual key frames that is enough for such a check
PROGRESS_AFTER_PREDICTION = 0.15
PROGRESS_BEFORE_REFINEMENT = 0.25


def label_take(
    recognised: Recognised,
    options: Options,
    device: torch.device,
    progress: Callable[[float], None],
    with_bodies: bool = True,
) -> Labelling:
    """Return the take with its points labelled, by the stages that the package's docstring outlines.

    `progress` is called with the share of the work that is done. Without `with_bodies`, the network's votes stand.
    """
    take = recognised.take
    matches = recognised.matches

    # 1. Link the points into tracklets.
    is_meaningful = meaningful_columns(recognised, options.relabel)
    is_used = columns_to_label(recognised, is_meaningful, options.relabel)
    if not options.relabel and _layouts_know_every_label(recognised, is_used):
        return gather_unchanged(take, matches)
    cloud, file_labels = link_take(take, is_meaningful, is_used, options.relabel)

    # 2. Ask the network about the points of the key frames.
    frames = key_frames(cloud, _key_frame_density(recognised, cloud, file_labels))
    if not len(frames):
        return gather_unchanged(take, matches)
    predictions = predict(load_labeler(device), cloud, frames, cloud.seen[frames])
    progress(PROGRESS_AFTER_PREDICTION)

    # 3. Group the tracklets into performers.
    marker_sets = group_into_performers(take, matches, cloud, file_labels, predictions)
    state = LabelState(cloud, file_labels, marker_sets)

    # 4. Find each performer's markers, and assign the tracklets to them by the network's votes.
    label_by_votes(state)

    # 5. Name the markers after the sites of a layout.
    def update_names() -> None:
        for marker_set in state.marker_sets:
            name_markers(marker_set, take.labels, recognised.layout)

    site_corrections = correct_sites(state.marker_sets, file_labels.pinned_columns())
    update_names()

    # 6. Refine the assignment with a body that is fitted to each performer.
    def report_refinement(done: float) -> None:
        progress(PROGRESS_BEFORE_REFINEMENT + (1 - PROGRESS_BEFORE_REFINEMENT) * done)

    if with_bodies and needs_refinement(state):
        refine_with_bodies(state, options, device, update_names, report_refinement)

    # 7. Gather the points into a column for each marker.
    if not state.marker_sets:
        return gather_unchanged(take, matches)
    return gather(take, matches, state, site_corrections)


def _layouts_know_every_label(recognised: Recognised, is_used: Array) -> bool:
    if not recognised.matches:
        return False
    matched = {label for match in recognised.matches for label in match.sites}
    return matched.issuperset(np.array(recognised.take.labels)[is_used])


def _key_frame_density(recognised: Recognised, cloud: Cloud, file_labels: FileLabels) -> float:
    has_layout = any(match.sites for match in recognised.matches)
    is_fully_labelled = (file_labels.columns >= 0).mean() > FULLY_LABELLED * cloud.seen.mean()
    return CHECKING_DENSITY if has_layout and is_fully_labelled else 1
