"""Tell a person from a thing. A body fits the few markers of a sword or a robot closely, so its error does not."""

from collections.abc import Sequence

import numpy as np

from ..prop_detection import RIGID_TOLERANCE, has_travelled
from ..skin_places import HEAD, TRUNK
from .marker_evidence import MarkerEvidence

SMALLEST_SPAN = 0.35  # metres between a performer's furthest markers; less is a face, a hand or a tool
LEAST_KNOWN_SHARE = 0.5  # of the markers; so many labels that name parts of a body speak for a person
LEAST_AGREEMENT = 0.55  # of the network, over a further performer's markers; plates give 0.65, and machines 0.4


def are_people(candidates: Sequence[MarkerEvidence]) -> list[bool]:
    """Return whether each set of markers is a person's.

    The likeliest one need only have a person's size and not be one rigid body, since the take is presumably of someone.
    Any other must also look like a person.
    """
    could_be = [_could_be_person(candidate) for candidate in candidates]
    scores = [possible * _likelihood(candidate) for candidate, possible in zip(candidates, could_be)]
    return [
        possible and (number == np.argmax(scores) or _looks_like_person(candidate))
        for number, (candidate, possible) in enumerate(zip(candidates, could_be))
    ]


def _likelihood(candidate: MarkerEvidence) -> float:
    """Return the number of markers that the labels or the network vouch for."""
    return float(candidate.certainties.sum())


def _could_be_person(candidate: MarkerEvidence) -> bool:
    """One who stands still is rigid too, but does not travel."""
    if (candidate.is_known & candidate.is_in_layout).any():
        return True
    distances, sigmas = candidate.spacing
    is_rigid_body = 2 * np.nanmax(sigmas) < RIGID_TOLERANCE and has_travelled(candidate.tracks).any()
    return bool(np.nanmax(distances) > SMALLEST_SPAN and not is_rigid_body)


def _looks_like_person(candidate: MarkerEvidence) -> bool:
    """The network moves a machine's markers about from frame to frame, or takes them all for limbs."""
    is_on_trunk = np.isin(candidate.parts, (TRUNK, HEAD))
    does_network_agree = candidate.agreements.mean() > LEAST_AGREEMENT
    if candidate.is_known.mean() >= LEAST_KNOWN_SHARE:  # a robot's joints may be called shoulder, elbow and wrist
        named_parts = np.unique(candidate.parts[candidate.is_known])
        return bool(does_network_agree or len(named_parts) > 1)
    return bool(does_network_agree and (is_on_trunk & candidate.is_convincing).any())
