"""Make a marker whose label says nothing earn its place on a performer whom other labels already describe.

A body that is fitted with such a marker bends until the marker fits. So it is judged against one fitted without it.

    It rides one bone      at a marker's height    it stays, and counts in full
                           a little off that       it stays, and says the less of the girth the further off it is
                           well above the skin     it is on a wand or a plate, and helps the pose alone
                           inside the body         it was computed, and is left out
    It rides none          it is left out

A marker on a limb that the described ones do not hold cannot be judged so, and stays as the network has it.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from ...arrays import Array
from ...capture.layout import Site
from ...capture.recognition import FEWEST_MARKERS
from ...capture.take import Stage
from ...geometry.vectors import length
from ...options import Options
from ..marker_set import MarkerSet
from ..prop_detection import has_travelled
from ..skin_places import HANDS, is_carried_by
from ..stand_offs import DECIMALS, HIGHEST_MOUNT, earned_site
from .marker_evidence import MarkerEvidence
from .reference_body import ReferenceBody, SkinAttachment, judged_frames

MOST_DRIFT = 0.03  # metres, of a marker that rides its bone
DRIFT_PER_ERROR = 4  # times the reference body's own error; where that body fits poorly, this is the limit
MOST_REFERENCE_ERROR = 0.015  # metres; a body that fits its own markers worse is no measure of others
DEEPEST = 0.04  # metres under that skin; a thinner performer than it supposes explains no more
SAME_PLACE = 0.12  # metres between a marker's attachment and the network's place for it, within which the two agree


@dataclass(frozen=True, eq=False)
class Findings:
    """What has become of those of a performer's K markers that were judged."""

    sites: dict[int, Site]  # those that they have earned, by their numbers
    is_inside: Array  # (K,)
    is_adrift: Array  # (K,) on no bone, or too far from it to be worn


def judge_unknown_markers(
    marker_set: MarkerSet, evidence: MarkerEvidence, stage: Stage, options: Options, device: torch.device
) -> Findings:
    """Judge the markers whose places are not known. `stage` is the one that the performer stands on."""
    tracks = evidence.tracks
    sites = evidence.sites
    findings = Findings({}, np.zeros(len(sites), bool), np.zeros(len(sites), bool))
    is_on_finger = np.array([marker.on_finger for marker in marker_set.markers], bool)
    is_witness = evidence.is_known & ~is_on_finger
    is_judged = ~evidence.is_known & ~is_on_finger
    if is_witness.sum() < FEWEST_MARKERS or not is_judged.any():
        return findings

    observed = stage.to_scene(tracks[judged_frames(tracks[:, is_witness])])
    witnesses = [site for site, witness in zip(sites, is_witness) if witness]
    reference = ReferenceBody(witnesses, observed[:, is_witness], marker_set.labeler.patches, options, device)
    if not reference.error < MOST_REFERENCE_ERROR:
        return findings

    most_drift = max(MOST_DRIFT, DRIFT_PER_ERROR * reference.error)
    has_moved = has_travelled(tracks)
    for number in np.flatnonzero(is_judged).tolist():
        attachment = reference.attachment_of(observed[:, number])
        if attachment is None:
            continue
        rides = attachment.drift < most_drift and attachment.height < _highest_at(attachment.place)
        if not reference.holds(evidence.places[number], np.isfinite(observed[:, number, 0])):
            # One that is alone on a free limb may be a wand of another part, which has dragged that limb to itself.
            is_alone = (evidence.parts == evidence.parts[number]).sum() == 1
            if not (rides and (attachment.height < -DEEPEST or (is_alone and has_moved[number]))):
                continue
        if not rides:
            findings.is_adrift[number] = True
        elif attachment.height < -DEEPEST:
            findings.is_inside[number] = True
        else:
            findings.sites[number] = earned_site(_at_attachment(sites[number], attachment), attachment.height)
    return findings


def _highest_at(place: Array) -> float:
    """Return the metres above this (3,) skin up to which a marker is worn. What stands off a hand is held."""
    return HIGHEST_MOUNT / 2 if is_carried_by(place[None], HANDS)[0] else HIGHEST_MOUNT


def _at_attachment(site: Site, attachment: SkinAttachment) -> Site:
    """Return the network's site for a marker, moved to its attachment if that is elsewhere."""
    is_elsewhere = length(attachment.place - site.position) > SAME_PLACE
    return replace(site, position=tuple(attachment.place.round(DECIMALS).tolist())) if is_elsewhere else site
