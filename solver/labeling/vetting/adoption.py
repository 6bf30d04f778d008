"""Give a performer the leftover points that are seen throughout and ride one of their bones.

The network takes a marker on a long wand for a ghost, or a plate's markers for a prop. Such markers help the pose.
A rigid group that rides inside the body was computed, and is no prop either.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch

from ...arrays import Array
from ...capture.layout import Site, label_key
from ...options import Options
from ..fitted_body import FittedBody
from ..inference.skin_distributions import LEAST_LIFT, LEAST_LIFT_SIGMA, distribution_at
from ..label_state import LabelState
from ..marker_set import Marker, MarkerSet, frames_with_performer
from ..prop_detection import FEWEST_PROP_MARKERS, SAMPLED_FRAMES, distances_and_sigmas, has_travelled, rigid_groups
from ..skin_places import FEET, HANDS, HEAD, TRUNK, is_carried_by, parts_at
from ..stand_offs import (
    DECIMALS,
    FREE_SIGMA,
    HEIGHT_TOLERANCE,
    HIGHEST_MOUNT,
    LEAST_MOUNTED_PRESENCE,
    LOWEST_MOUNT,
    MOST_MOUNTED_DRIFT,
    earned_site,
)
from .equipment_detection import LARGEST_PLATE
from .leftovers import Leftovers
from .marker_evidence import MarkerEvidence
from .reference_body import ReferenceBody, SkinAttachment, judged_frames

NEAREST_MARKER = 0.025  # metres; a point that stays nearer to a marker is a second image of it
FURTHEST_MARKER = 0.4  # metres; one that keeps its distance to no nearer marker is not worth fitting a body for
ADOPTED_MARGIN = 8  # log odds for the label of a point that rides its bone throughout, which leave no doubt


class Adopted(NamedTuple):
    sites: dict[Marker, Site]  # of the markers that were added
    is_inside: Array  # (M,) the leftovers of the rigid groups that are inside the body


def adopt_leftovers(
    state: LabelState,
    body: FittedBody,
    markers: MarkerEvidence,
    leftovers: Leftovers,
    labels: Sequence[str],
    options: Options,
    device: torch.device,
) -> Adopted:
    """Add to the body's marker set the leftovers that it wears. `labels` are the take's."""
    marker_set = body.marker_set
    is_inside = np.zeros(leftovers.tracks.shape[1], bool)
    candidates = np.flatnonzero(_travel_beside(markers.tracks, leftovers.tracks)).tolist()
    candidates = [each for each in candidates if _is_free(state, leftovers.point_tracks == each, marker_set, labels)]
    if not candidates:
        return Adopted({}, is_inside)
    # A rigid group is a plate if it is small, and all on a limb or the trunk. Any other is a prop, such as a hat.
    groups = rigid_groups(leftovers.tracks)
    for group in groups:
        if np.nanmax(distances_and_sigmas(leftovers.tracks[:, group])[0]) > LARGEST_PLATE:
            candidates = [number for number in candidates if number not in group]
    if not candidates:
        return Adopted({}, is_inside)

    is_witness = np.array([not marker.on_finger for marker in marker_set.markers])
    frames = judged_frames(markers.tracks[:, is_witness])
    observed = body.stage.to_scene(markers.tracks[frames][:, is_witness])
    witnesses = list(compress(markers.sites, is_witness))
    reference = ReferenceBody(witnesses, observed, marker_set.labeler.patches, options, device)
    attachments = {
        number: reference.attachment_of(body.stage.to_scene(leftovers.tracks[frames, number])) for number in candidates
    }
    worn = {number: attachment for number, attachment in attachments.items() if attachment and _is_worn(attachment)}
    for group in groups:
        is_inside[group] = _are_inside([attachments.get(number) for number in group])
        if not all(number in worn and not is_carried_by(worn[number].place[None], (HEAD,))[0] for number in group):
            worn = {number: attachment for number, attachment in worn.items() if number not in group}
    sites = {
        _add_marker(state, marker_set, leftovers.point_tracks == number, attachment.place): _site_at(attachment)
        for number, attachment in worn.items()
    }
    return Adopted(sites, is_inside)


def has_group_on_trunk(state: LabelState, is_set_aside: Array) -> bool:
    """Return whether enough leftovers for a prop travel with a trunk. Only a fitted body can tell what those are."""
    stride = 1 + len(state.cloud.points) // SAMPLED_FRAMES
    leftovers = Leftovers.of(state, is_set_aside, stride).tracks
    if leftovers.shape[1] < FEWEST_PROP_MARKERS:
        return False
    for marker_set in state.marker_sets:
        is_on_trunk = parts_at(np.array([site.position for site in marker_set.sites()])) == TRUNK
        trunk = marker_set.per_marker(state.cloud.points)[::stride, is_on_trunk]
        if is_on_trunk.any() and _travel_beside(trunk, leftovers).sum() >= FEWEST_PROP_MARKERS:
            return True
    return False


def _travel_beside(tracks: Array, leftovers: Array) -> Array:
    """Return the (M,) mask of the (F, M, 3) leftovers that last, and travel beside one of the (F, K, 3) markers."""
    frames = frames_with_performer(np.isfinite(tracks[..., 0]).sum(axis=1))
    is_lasting = np.isfinite(leftovers[frames, :, 0]).mean(axis=0) > LEAST_MOUNTED_PRESENCE
    is_candidate = is_lasting & has_travelled(leftovers)
    if is_candidate.any():
        distances, sigmas = distances_and_sigmas(leftovers, tracks)
        has_companion = ((distances < FURTHEST_MARKER) & (sigmas < MOST_MOUNTED_DRIFT)).any(axis=1)
        is_candidate &= has_companion & ~(distances < NEAREST_MARKER).any(axis=1)
    return is_candidate


def _is_free(state: LabelState, points: Array, marker_set: MarkerSet, labels: Sequence[str]) -> bool:
    """Return whether the points of an (F, N) mask are not set aside, and their label is nobody else's."""
    is_set_aside = state.file_labels.pinned[points] & (state.file_labels.columns[points] < 0)
    if is_set_aside.any() or (state.point_markers()[points] >= 0).any():
        return False
    column = _column_of(state, points)
    if column < 0:
        return True
    has_own_prefix = label_key(labels[column].rpartition(":")[0]) in ("", label_key(marker_set.subject))
    return has_own_prefix and all(marker.column != column for marker in state.all_markers())


def _column_of(state: LabelState, points: Array) -> int:
    """Return the column whose label most of the points of an (F, N) mask have, or -1."""
    return int(np.bincount(state.file_labels.columns[points] + 1).argmax()) - 1


def _is_worn(attachment: SkinAttachment) -> bool:
    """What rides a hand or a foot at a distance is held, or stood on."""
    highest = LOWEST_MOUNT if is_carried_by(attachment.place[None], (*HANDS, *FEET))[0] else HIGHEST_MOUNT
    return attachment.drift < MOST_MOUNTED_DRIFT and 0 < attachment.height < highest


def _are_inside(group: Sequence[SkinAttachment | None]) -> bool:
    """Return whether a rigid group rides the body, mostly under its skin. What a fist is closed round is a prop."""
    riding = [each for each in group if each and each.drift < MOST_MOUNTED_DRIFT]
    if len(riding) < len(group) or is_carried_by(np.array([each.place for each in riding]), HANDS).any():
        return False
    return bool(np.median([each.height for each in riding]) < -HEIGHT_TOLERANCE)


def _site_at(attachment: SkinAttachment) -> Site:
    """The place is the fitted body's own finding, so only the height above it can tell of the shape."""
    site = Site("", tuple(attachment.place.round(DECIMALS).tolist()), FREE_SIGMA, LEAST_LIFT, LEAST_LIFT_SIGMA)
    return earned_site(site, attachment.height)


def _add_marker(state: LabelState, marker_set: MarkerSet, points: Array, place: Array) -> Marker:
    """Add a marker above a (3,) place on the skin, with the points of an (F, N) mask."""
    marker = Marker(distribution_at(place, marker_set.labeler), _column_of(state, points), fitted_skin=place)
    marker_set.point_markers = np.where(points, len(marker_set.markers), marker_set.point_markers)
    marker_set.markers.append(marker)
    state.margins = np.where(points, ADOPTED_MARGIN, state.margins)
    return marker
