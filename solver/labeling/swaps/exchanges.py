"""Find the labels that are on each other's markers in every frame, once they agree over time.

The markers' geometry must speak for an exchange, and unless it is decisive, so must the network. That a marker sits
off its site is no evidence: two markers must suit each other's labels. Less is needed where the file itself has the
labels both ways round, since one of the two ways is then wrong for certain.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .crossings import crossings_throughout
from .network_opinion import NetworkOpinion
from .proposals import crossing_swaps, distinct, misfit_swaps
from .site_geometry import SiteGeometry
from .tracks import LabelTracks
from .twins import Twins

JUDGED_FRAMES = 15
LEAST_MISFIT = 0.3  # of a swap's markers on their sites, for it to be tried; most markers have half as much
MOST_EXCHANGES = 12  # swaps in a take, each of any size

# The geometry's evidence for a swap is the support that a pair gains on its sites, and the two signs of a crossing.
NEARNESS_WEIGHT = 0.25
STEADINESS_WEIGHT = 0.4
LEAST_EVIDENCE = 0.15
DECISIVE_EVIDENCE = 0.8  # with this much, the network need not agree; with more, it may even object
LOG_ODDS_PER_EVIDENCE = 10.0  # by which the network must make up for what the evidence lacks of that
# Between two ways round that the file itself has, the network counts as evidence.
EVIDENCE_PER_LOG_ODDS = 0.05
MOST_NETWORK_EVIDENCE = 0.2  # less than a plain crossing's, since it has every label of a mirrored take for wrong


class _Candidate(NamedTuple):
    swap: Array
    evidence: float  # of the geometry, for one pair
    benefit: float  # the same for all the pairs
    file_share: float  # of the frames, in which the file has the labels as the swap would put them


def mend_exchanges(tracks: LabelTracks, twins: Twins, geometry: SiteGeometry, network: NetworkOpinion) -> Array:
    """Undo the exchanges: first those that the file has right in some frames, then those that mend most.

    Return the (M, 2) pairs that it has right in none. No marker is in two of them.
    """
    exchanged = np.zeros((0, 2), int)
    for _ in range(MOST_EXCHANGES):
        points = tracks.sample(JUDGED_FRAMES)
        candidates = _candidates(points, tracks, twins, geometry)
        candidates.sort(key=lambda each: (each.file_share == 0, -each.benefit, len(each.swap)))
        proven = next((each for each in candidates if _is_proven(each, points, tracks, network)), None)
        if proven is None:
            break
        tracks.swap(proven.swap, np.ones(len(tracks.points), bool))
        exchanged = exchanged[~np.isin(exchanged, proven.swap).any(axis=1)]
        if proven.file_share == 0:
            exchanged = np.r_[exchanged, proven.swap]
    return exchanged


def _candidates(points: Array, tracks: LabelTracks, twins: Twins, geometry: SiteGeometry) -> list[_Candidate]:
    """Return the swaps that may be worth making throughout, with the evidence of (B, K, 3) metres."""
    nearness, steadiness = crossings_throughout(twins, tracks.sample())
    crossings = NEARNESS_WEIGHT * nearness + STEADINESS_WEIGHT * steadiness
    crossed = crossing_swaps(np.array([nearness, crossings]), twins)
    misplaced = misfit_swaps(geometry.misfits(points), twins, LEAST_MISFIT)
    swaps = distinct([*crossed, *misplaced, *tracks.made_swaps])
    if not swaps:
        return []

    candidates = []
    for swap, gain in zip(swaps, geometry.gains(points, swaps)):
        is_cut = twins.cut_by(swap)
        cut = crossings[is_cut]
        neighbours = np.setdiff1d(twins.pairs[twins.joins[is_cut]], swap)
        file_share = tracks.file_share(swap, neighbours)
        evidence = gain + cut.sum() / max(len(cut), 1)
        candidates.append(_Candidate(swap, evidence, gain * len(swap) + cut.sum(), file_share))
    return candidates


def _is_proven(candidate: _Candidate, points: Array, tracks: LabelTracks, network: NetworkOpinion) -> bool:
    swap, evidence, _, file_share = candidate
    if file_share > 0:
        least_evidence = LEAST_EVIDENCE * abs(1 - 2 * file_share)  # the way that the file has longer has a lead
        if evidence + MOST_NETWORK_EVIDENCE <= least_evidence:
            return False
        return evidence + EVIDENCE_PER_LOG_ODDS * network.log_odds(points, swap) > least_evidence
    if evidence <= LEAST_EVIDENCE or tracks.is_pinned[:, swap].any():
        return False
    return evidence + network.log_odds(points, swap) / LOG_ODDS_PER_EVIDENCE > DECISIVE_EVIDENCE
