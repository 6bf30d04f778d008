"""Label a take, whatever labels it already has: all, some, a lab's own, or none."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch

from ..arrays import Array
from ..capture.preparation import Recognised
from ..capture.selection import muted_labels
from ..options import Options
from ..runtime.progress_shares import Advance, in_rounds, share_of
from .clutter import thin_out
from .file_labels import FileLabels, columns_to_label, link_take, meaningful_columns
from .fitted_body import FittedBody
from .gathering import gather, gather_unchanged
from .grouping import group_into_performers
from .inference.label_hints import hints_from_labels
from .inference.magnification import predict_at_best_size
from .inference.network import load_labeler
from .inference.predictions import key_frames
from .label_state import LabelState
from .labelling import Labelling
from .naming import correct_sites, name_markers
from .prop_detection import FEWEST_PROP_MARKERS
from .refinement import needs_refinement, refine_with_bodies
from .tracklets import Cloud
from .vetting.adoption import has_group_on_trunk
from .vetting.presorting import presort
from .vetting.rejections import vet
from .voting import label_by_votes

FULLY_LABELLED = 0.99  # the share of its points with labels above which a take needs only to be checked
CHECKING_DENSITY = 0.3  # the share of the usual key frames that is enough for such a check
MOST_PASSES = 3  # of finding the performers; what the last one rejects is only left out

# The shares of the progress at which the stages begin and end: of the whole, and then of one pass.
LINKING = (0.0, 0.08)
THINNING = (0.08, 0.1)
PRESORTING = (0.1, 0.14)
PASSES = (0.14, 0.96)
FIRST_PASS_SHARE = 0.8  # of that; most takes need no other
PREDICTION = (0.0, 0.25)
GROUPING = (0.25, 0.33)
VOTING = (0.33, 0.42)
REFINEMENT = (0.42, 0.97)


def label_take(
    recognised: Recognised,
    options: Options,
    device: torch.device,
    advance: Advance,
    with_bodies: bool = True,
) -> Labelling:
    """Return the take with its points labelled, by the stages that the package's docstring outlines.

    `advance` is called with the share of the work that is done. Without `with_bodies`, the network's votes stand.
    """
    labelling = _label(recognised, options, device, advance, with_bodies)
    return _without_props_of(labelling, muted_labels(labelling.take, options.mute))


def _label(
    recognised: Recognised, options: Options, device: torch.device, advance: Advance, with_bodies: bool
) -> Labelling:
    take = recognised.take

    # 1. Link the points into tracklets, and thin out any clutter.
    is_meaningful = meaningful_columns(recognised, options.relabel)
    is_used = columns_to_label(recognised, is_meaningful, options.relabel)
    if not options.relabel and _layouts_know_every_label(recognised, is_used):
        return gather_unchanged(take, recognised.matches, recognised.muted)
    cloud, file_labels = link_take(take, is_meaningful, is_used, options.relabel, share_of(advance, *LINKING))
    cloud, file_labels, shown, warnings = thin_out(cloud, file_labels, share_of(advance, *THINNING))
    frames = key_frames(cloud, _key_frame_density(recognised, cloud, file_labels))
    if not len(frames):
        return gather_unchanged(take, recognised.matches, recognised.muted)

    # 2. Set aside the equipment that its labels name, and most of the markers on a face.
    presorted = presort(
        recognised,
        cloud,
        file_labels,
        frames,
        shown,
        load_labeler(device),
        options.relabel,
        share_of(advance, *PRESORTING),
    )
    set_aside = presorted.set_aside

    # What vetting rejects has misled the stages before it, so they are run again without it.
    things: list[str] = []
    for _, advance_pass in in_rounds(MOST_PASSES, FIRST_PASS_SHARE, share_of(advance, *PASSES)):
        state, moved_columns, bodies = _find_performers(
            recognised, cloud, file_labels, frames, shown, set_aside.points, options, device, advance_pass, with_bodies
        )
        # 8. Vet the performers and their markers.
        vetted = vet(state, bodies, presorted, options, device)
        advance_pass(1)
        set_aside |= vetted.rejected
        things += filter(None, vetted.things)
        if not vetted.rejected.points.any():
            break

    # 9. Gather the points into a column for each marker.
    advance(PASSES[1])
    if not state.marker_sets:
        return gather_unchanged(take, recognised.matches, recognised.muted)
    labelling = gather(recognised, state, moved_columns, vetted.sites, set_aside)
    guesses = [f"{name} was taken for equipment; if it is a performer, choose it as the subject." for name in things]
    return replace(labelling, warnings=(*labelling.warnings, *warnings, *guesses))


def _find_performers(
    recognised: Recognised,
    cloud: Cloud,
    file_labels: FileLabels,
    frames: Array,
    shown: Array,
    is_set_aside: Array,
    options: Options,
    device: torch.device,
    advance: Advance,
    with_bodies: bool,
) -> tuple[LabelState, list[int], list[FittedBody]]:
    """Label the points that are not set aside. The network sees only the shown ones. Both masks are (F, N).

    Return the state, the columns whose sites were moved, and the fitted bodies, if any were needed.
    """
    take = recognised.take
    matches = recognised.matches
    file_labels = file_labels.without(is_set_aside)

    # 3. Ask the network about the points of the key frames, and tell it what their labels say.
    labeler = load_labeler(device)
    hints = hints_from_labels(recognised, labeler, cloud, file_labels, frames)
    shown = shown[frames] & ~is_set_aside[frames]
    predictions = predict_at_best_size(labeler, cloud, frames, shown, hints.points, share_of(advance, *PREDICTION))

    # 4. Group the tracklets into performers.
    marker_sets = group_into_performers(
        take, matches, cloud, file_labels, predictions, hints, share_of(advance, *GROUPING)
    )
    state = LabelState(cloud, file_labels, marker_sets)

    # 5. Find each performer's markers, and assign the tracklets to them by the network's votes.
    label_by_votes(state, share_of(advance, *VOTING))

    # 6. Name the markers after the sites of a layout.
    def update_names() -> None:
        for marker_set in state.marker_sets:
            name_markers(marker_set, take.labels, recognised.layout)

    moved_columns = correct_sites(state.marker_sets, state.cloud)
    update_names()

    # 7. Refine the assignment with a body that is fitted to each performer.
    bodies = []
    if with_bodies and (needs_refinement(state) or has_group_on_trunk(state, is_set_aside)):
        bodies = refine_with_bodies(state, options, device, update_names, share_of(advance, *REFINEMENT))
    return state, moved_columns, bodies


def _without_props_of(labelling: Labelling, muted: Collection[str]) -> Labelling:
    """Take from the props the markers that are muted by the names that labelling has given them."""
    props = {name: tuple(label for label in labels if label not in muted) for name, labels in labelling.props.items()}
    return replace(
        labelling, props={name: labels for name, labels in props.items() if len(labels) >= FEWEST_PROP_MARKERS}
    )


def _layouts_know_every_label(recognised: Recognised, is_used: Array) -> bool:
    if not recognised.matches:
        return False
    matched = {label for match in recognised.matches for label in match.sites}
    return matched.issuperset(np.array(recognised.take.labels)[is_used])


def _key_frame_density(recognised: Recognised, cloud: Cloud, file_labels: FileLabels) -> float:
    has_layout = any(match.sites for match in recognised.matches)
    is_fully_labelled = (file_labels.columns >= 0).mean() > FULLY_LABELLED * cloud.seen.mean()
    return CHECKING_DENSITY if has_layout and is_fully_labelled else 1
