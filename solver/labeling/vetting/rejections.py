"""Vet a labelling for what is no flesh: false performers, equipment on a body, and points that earn no place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...arrays import Array
from ...capture.layout import Site, label_key
from ...options import Options
from ..fitted_body import FittedBody, options_for_each
from ..label_state import LabelState
from ..marker_set import Marker, MarkerSet
from ..prop_detection import SAMPLED_FRAMES
from ..stand_offs import FREE_SIGMA, loosened
from .adoption import adopt_leftovers
from .equipment_detection import find_equipment
from .leftovers import Leftovers
from .marker_evidence import MarkerEvidence
from .performer_check import are_people
from .presorting import Presorted
from .probation import judge_unknown_markers
from .set_aside import SetAside


@dataclass(frozen=True, eq=False)
class Vetted:
    rejected: SetAside  # the points that were taken from the performers
    sites: dict[Marker, Site]  # each marker's, as loose as it has to be to have no more say in the shape than is due
    things: list[str]  # the prefix, if any, of each marker set that is no person


def vet(
    state: LabelState, bodies: Sequence[FittedBody], presorted: Presorted, options: Options, device: torch.device
) -> Vetted:
    """Take from `state` the performers and the markers that do not pass, and add the leftovers that are worn.

    `bodies` are those of its marker sets.
    """
    rejected = SetAside.nothing(state.cloud.seen.shape)
    sites: dict[Marker, Site] = {}
    things: list[str] = []
    if not bodies:
        return Vetted(rejected, sites, things)
    stride = 1 + len(state.cloud.points) // SAMPLED_FRAMES
    leftovers = Leftovers.of(state, presorted.set_aside.unused, stride)
    candidates = [
        MarkerEvidence.of(body, body.marker_set.per_marker(state.cloud.points)[::stride], presorted.names_a_place)
        for body in bodies
    ]
    options = options_for_each(options, len(bodies))

    for body, evidence, is_person in zip(bodies, candidates, are_people(candidates)):
        marker_set = body.marker_set
        if not (is_person or _is_chosen(marker_set, options)):
            things.append(marker_set.subject)
            rejected.equipment[_points_of(state, marker_set, np.ones(len(marker_set.markers), bool))] = True
            state.marker_sets.remove(marker_set)
            continue
        findings = judge_unknown_markers(marker_set, evidence, body.stage, options, device)
        is_on_face = marker_set.per_marker(presorted.on_faces, False).any(axis=0)
        for number, marker in enumerate(marker_set.markers):
            site = findings.sites.get(number) or marker.site or evidence.discovered_site(number)
            sites[marker] = loosened(site, FREE_SIGMA * is_on_face[number])
            marker.certainty = float(evidence.certainties[number])

        # The user's word stands, unless it is only that all labels are to be kept.
        is_pinned = marker_set.per_marker(state.file_labels.pinned, False).any(axis=0) & options.relabel
        is_equipment, is_on_same_equipment = find_equipment(evidence, findings.is_adrift, leftovers.tracks)
        is_dropped = (is_equipment | findings.is_inside | findings.is_adrift) & ~is_pinned
        is_unused = is_dropped & (is_on_face | (findings.is_inside & ~is_equipment))
        rejected.equipment[_points_of(state, marker_set, is_dropped & ~is_unused)] = True
        rejected.unused[_points_of(state, marker_set, is_unused)] = True
        if is_dropped.any():
            rejected.equipment[leftovers.points_of(is_on_same_equipment)] = True
            marker_set.drop(is_dropped)
        else:
            adopted = adopt_leftovers(state, body, evidence, leftovers, presorted.labels, options, device)
            sites |= adopted.sites
            rejected.unused[leftovers.points_of(adopted.is_inside)] = True
    state.keep_only_performers()
    return Vetted(rejected, sites, things)


def _is_chosen(marker_set: MarkerSet, options: Options) -> bool:
    """Return whether the user has asked for this subject, who is then a person whatever they look like."""
    return bool(marker_set.subject) and label_key(marker_set.subject) == label_key(options.subject or "")


def _points_of(state: LabelState, marker_set: MarkerSet, is_chosen: Array) -> Array:
    """Return the (F, N) mask of the points that the markers of a (K,) mask have, or whose labels are theirs."""
    columns = [marker.column for marker, chosen in zip(marker_set.markers, is_chosen) if chosen and marker.has_label]
    return np.append(is_chosen, False)[marker_set.point_markers] | np.isin(state.file_labels.columns, columns)
