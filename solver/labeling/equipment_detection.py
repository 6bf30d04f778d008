"""Find the equipment that has been taken for a part of a performer, by how it moves.

A body can reach nearly any few points, so a low residual does not show that they are on it. But flesh is never quite
rigid across a joint, and never quite still under a trunk that moves.
"""

import numpy as np

from ..arrays import Array
from ..geometry.vectors import length
from .body_parts import HANDS, HEAD, LEGS, TRUNK, is_carried_by
from .marker_evidence import MarkerEvidence
from .prop_detection import distances_and_sigmas, has_travelled, rigid_groups, travels

STILL_TRAVEL = 0.004  # metres; a point that stays within this has not moved
SWAY_TRAVEL = 0.03  # metres; a trunk cannot move further without its legs
STIFF_SIGMA = 0.001  # metres by which distances on one piece of equipment vary; skin across a joint gives several
LONGEST_BONE = 0.55  # metres between two markers on one bone of a limb
LARGEST_PLATE = 0.2  # metres across a plate of markers that is strapped to a limb
FEWEST_OFF_BODY = 2  # markers of a rigid group, which show that it is a thing; one may be a marker that was missed
LEAST_SHARED_FRAMES = 0.25  # the share of the take in which two markers must be seen together to count as joined
NEIGHBOURHOOD = 0.6  # metres within which still points are on one piece of furniture


def equipment_markers(markers: MarkerEvidence, off_body: Array) -> Array:
    """Return the (K,) mask of a performer's markers that are on equipment. None is whose label says otherwise.

    `off_body` is the (F, M, 3) tracks of the points that are on nobody.
    """
    if markers.is_known.all() or not has_travelled(markers.tracks).any():
        return np.zeros(len(markers.sites), bool)

    # A hand moves as one with what it grips, and a foot with its ski. A hilt's markers can pass for a hand's, too.
    is_on_thing = _on_moving_things(markers, off_body)
    has_true_limb = np.isin(markers.parts, markers.parts[~is_on_thing])
    is_spared = markers.is_convincing & has_true_limb & (markers.is_in_layout | ~is_carried_by(markers.places, HANDS))
    return ((is_on_thing & ~is_spared) | _on_still_legs(markers) | _on_furniture(markers, off_body)) & ~markers.is_known


def _on_moving_things(markers: MarkerEvidence, off_body: Array) -> Array:
    """Return the (K,) mask of the markers in rigid groups that reach off the body, or that no one bone could carry."""
    off_body = off_body[:, has_travelled(off_body)]
    off_count = off_body.shape[1]
    suspects = np.flatnonzero(~markers.is_known & has_travelled(markers.tracks))
    candidates = np.concatenate([off_body, markers.tracks[:, suspects]], axis=1)

    is_on_thing = np.zeros(len(markers.sites), bool)
    for group in map(np.array, rigid_groups(candidates, LEAST_SHARED_FRAMES * len(candidates))):
        members = suspects[group[group >= off_count] - off_count]
        distances, sigmas = distances_and_sigmas(candidates[:, group])
        span = np.nanmax(distances)
        parts = set(markers.parts[members])
        reaches_off_body = len(group) - len(members) >= FEWEST_OFF_BODY and span > LARGEST_PLATE
        spans_a_joint = (span > LONGEST_BONE or len(parts) > 1) and not parts & {TRUNK, HEAD}
        is_on_thing[members] = reaches_off_body or (spans_a_joint and np.nanmax(sigmas) < STIFF_SIGMA)
    return is_on_thing


def _on_still_legs(markers: MarkerEvidence) -> Array:
    """Return the (K,) mask of the legs' markers if none of them ever moves, although all of the trunk does."""
    travel = travels(markers.tracks)
    is_on_legs = np.isin(markers.parts, LEGS)
    trunk_travel = travel[markers.parts == TRUNK]
    does_trunk_move = len(trunk_travel) > 0 and trunk_travel.min() > SWAY_TRAVEL
    are_legs_still = (travel[is_on_legs] < STILL_TRAVEL).all() and not markers.is_known[is_on_legs].any()
    return is_on_legs & (does_trunk_move and are_legs_still)


def _on_furniture(markers: MarkerEvidence, off_body: Array) -> Array:
    """Return the (K,) mask of the still markers that are a few among more still points on nobody, as on a chair.

    A planted foot is still too, but its leg has markers that move.
    """
    is_still = travels(markers.tracks) < STILL_TRAVEL
    has_moving_leg = np.isin(markers.parts, LEGS) & np.isin(markers.parts, markers.parts[~is_still])
    is_suspect = is_still & ~(has_moving_leg & markers.is_convincing) & ~markers.is_known
    still_points = off_body[:, travels(off_body) < STILL_TRAVEL]
    if not is_suspect.any() or not still_points.size:
        return np.zeros_like(is_suspect)
    suspects = np.nanmedian(markers.tracks[:, is_suspect], axis=0)
    is_beside = (length(still_points[:, :, None] - suspects) < NEIGHBOURHOOD).any(axis=2)
    return is_suspect & (np.median(is_beside.sum(axis=1)) >= max(FEWEST_OFF_BODY, is_suspect.sum()))
