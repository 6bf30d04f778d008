"""Find the equipment that has been taken for a part of a performer, by how it moves.

A body can reach nearly any few points, so a low residual does not show that they are on it. But flesh is never quite
rigid across a joint, and never quite still under a trunk that moves.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length
from ..prop_detection import (
    FLEX,
    LONGEST_SIDE,
    RIGID_TOLERANCE,
    distances_and_sigmas,
    has_travelled,
    rigid_groups,
    travels,
)
from ..skin_places import ARMS, HANDS, HEAD, LEGS, TRUNK, is_carried_by
from .marker_evidence import MarkerEvidence

STILL_TRAVEL = 0.004  # metres; a point that stays within this has not moved
PLANTED_TRAVEL = 0.015  # metres by which the marker next to a still one may move, if both are on a planted foot
SWAY_TRAVEL = 0.03  # metres; a trunk cannot move further without its legs
STIFF_SIGMA = 0.001  # metres by which distances on one piece of equipment vary; skin across a joint gives several
LONGEST_BONE = 0.55  # metres between two markers on one bone of a limb
LARGEST_PLATE = 0.2  # metres across a plate of markers that is strapped to a limb
FEWEST_OFF_BODY = 2  # markers of a rigid group, which show that it is a thing; one may be a marker that was missed
LEAST_SHARED_FRAMES = 0.25  # the share of the take in which two markers must be seen together to count as joined
FEWEST_ON_FALSE_LIMB = 5  # markers; the network may doubt a true limb that has fewer, such as one plate
DOUBTED_AGREEMENT = 0.5  # of the network, on average over a limb
SURE_AGREEMENT = 0.9
NEIGHBOURHOOD = 0.6  # metres within which still points are on one piece of furniture


class Equipment(NamedTuple):
    """The equipment that a performer's markers were on."""

    markers: Array  # (K,) those of the performer's markers that are on it
    others: Array  # (M,) the points on nobody that are on it too, and that would take their places on the body


def find_equipment(markers: MarkerEvidence, is_adrift: Array, off_body: Array) -> Equipment:
    """Find the markers that are on equipment. None is whose label says otherwise.

    `is_adrift` is the (K,) mask of those already known to be off the body. `off_body` is the (F, M, 3) tracks of the
    points that are on nobody.
    """
    if markers.is_known.all() or not has_travelled(markers.tracks).any():
        return Equipment(np.zeros_like(is_adrift), np.zeros(off_body.shape[1], bool))
    things = _moving_things(markers, is_adrift, off_body)
    furniture = _furniture(markers, off_body)
    return Equipment(things.markers | furniture.markers | _on_false_limbs(markers), things.others | furniture.others)


def _on_false_limbs(markers: MarkerEvidence) -> Array:
    """Return the (K,) mask of the markers on a limb that the network doubts, on a performer of whom it is sure.

    A machine beside a performer bends as a limb does, and can take the place of the true one.
    """
    is_false = np.zeros(len(markers.sites), bool)
    for limb in (*ARMS, *LEGS):
        is_on_limb = markers.parts == limb
        is_vouched_for = (markers.is_known | markers.is_convincing)[is_on_limb].any()
        if is_vouched_for or not FEWEST_ON_FALSE_LIMB <= is_on_limb.sum() < len(is_on_limb):
            continue
        is_doubted = markers.agreements[is_on_limb].mean() < DOUBTED_AGREEMENT
        is_false[is_on_limb] = is_doubted and np.median(markers.agreements[~is_on_limb]) > SURE_AGREEMENT
    return is_false


def _moving_things(markers: MarkerEvidence, is_adrift: Array, off_body: Array) -> Equipment:
    """Find the rigid groups that reach off the body, as a sword does, or that no one bone could carry."""
    tracks = np.concatenate([off_body, markers.tracks], axis=1)
    off_count = off_body.shape[1]
    is_off_body = np.r_[np.ones(off_count, bool), is_adrift]
    suspects = np.flatnonzero(np.r_[np.ones(off_count, bool), ~markers.is_known] & has_travelled(tracks))

    is_on_thing = np.zeros(len(is_off_body), bool)
    for group in (suspects[each] for each in rigid_groups(tracks[:, suspects], LEAST_SHARED_FRAMES * len(tracks))):
        distances, sigmas = distances_and_sigmas(tracks[:, group])
        span = np.nanmax(distances)
        parts = set(markers.parts[group[group >= off_count] - off_count])
        reaches_off_body = is_off_body[group].sum() >= FEWEST_OFF_BODY and span > LARGEST_PLATE
        spans_a_joint = (span > LONGEST_BONE or len(parts) > 1) and not parts & {TRUNK, HEAD}
        is_stiff_limb = spans_a_joint and np.nanmax(sigmas) < STIFF_SIGMA
        is_hilt = parts <= set(ARMS) and _has_far_end(tracks[:, group], off_body)
        is_on_thing[group] = reaches_off_body or is_stiff_limb or is_hilt

    # A hand moves as one with its tool, a foot with its ski and a head with its headset. A hilt can pass for a hand.
    others, is_taken = np.split(is_on_thing, [off_count])
    has_true_limb = np.isin(markers.parts, [HEAD, *markers.parts[~is_taken]])
    is_spared = markers.is_convincing & has_true_limb & (markers.is_in_layout | ~is_carried_by(markers.places, HANDS))
    return Equipment(is_taken & ~is_spared, others)


def _has_far_end(group: Array, off_body: Array) -> bool:
    """Return whether a rigid group's (F, G, 3) tracks are the hilt of something long that flexes, such as a foil."""
    distances, sigmas = distances_and_sigmas(off_body, group)
    is_joined = (2 * sigmas < RIGID_TOLERANCE + FLEX * distances).all(axis=1)
    is_far = (distances > LONGEST_BONE).all(axis=1) & (distances < LONGEST_SIDE).all(axis=1)
    return bool((is_joined & is_far & has_travelled(off_body)).sum() >= FEWEST_OFF_BODY)


def _furniture(markers: MarkerEvidence, off_body: Array) -> Equipment:
    """Find the still markers that are a few among more still points on nobody, or that are all that the legs have."""
    travel = travels(markers.tracks)
    is_still = (travel < STILL_TRAVEL) & ~markers.is_known
    is_suspect = is_still & ~_planted(markers, travel)
    if not is_suspect.any():
        return Equipment(is_suspect, np.zeros(off_body.shape[1], bool))

    suspects = np.nanmedian(markers.tracks[:, is_suspect], axis=0)
    is_near = (length(off_body[:, :, None] - suspects) < NEIGHBOURHOOD).any(axis=2)
    is_beside = is_near & (travels(off_body) < STILL_TRAVEL)  # (F, M)
    is_outnumbered = np.median(is_beside.sum(axis=1)) >= max(FEWEST_OFF_BODY, is_suspect.sum())

    is_on_legs = np.isin(markers.parts, LEGS)
    trunk_travel = travel[markers.parts == TRUNK]
    does_trunk_move = len(trunk_travel) > 0 and trunk_travel.min() > SWAY_TRAVEL
    are_legs_false = does_trunk_move and is_still[is_on_legs].all()
    is_furniture = (is_suspect & is_outnumbered) | (is_on_legs & are_legs_false)
    return Equipment(is_furniture, is_beside.any(axis=0) & is_furniture.any())


def _planted(markers: MarkerEvidence, travel: Array) -> Array:
    """Return the (K,) mask of the markers that may be still because they are on a planted foot.

    That foot's leg has a marker that moves or is known, and their nearest neighbour on it hardly moves.
    """
    is_true = (travel >= STILL_TRAVEL) | markers.is_known
    has_true_leg = np.isin(markers.parts, LEGS) & np.isin(markers.parts, markers.parts[is_true])
    distances, _ = markers.spacing
    is_neighbour = (markers.parts[:, None] == markers.parts) & (distances > 0)
    nearest = np.where(is_neighbour, distances, np.inf).argmin(axis=1)
    return has_true_leg & markers.is_convincing & (travel[nearest] < PLANTED_TRAVEL)
