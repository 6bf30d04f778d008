"""Label the tracklets by the network alone: each of a tracklet's key frames casts a vote for its marker."""

import numpy as np

from ..runtime.progress_shares import Advance, advancing, in_rounds
from .assignment import assign_tracklets
from .label_state import LabelState
from .marker_discovery import discover_markers

DISCOVERY_ROUNDS = 3  # at most; each looks for markers among the tracklets that the one before left free
FIRST_ROUND_SHARE = 0.6  # of the progress
VOTES_PER_ROUND = 2  # the second uses the distributions that the first one's assignment gave
LEAST_VOTE_WEIGHT = 0.1  # of a tracklet that is in no key frame, so that its label can still rank it


def label_by_votes(state: LabelState, advance: Advance) -> None:
    """Find the markers that have no label, assign the tracklets, and drop the marker sets that are no performer.

    As in expectation-maximisation, assigning tracklets to markers alternates with estimating each marker's
    distribution from its tracklets.
    """
    if not state.marker_sets:
        return
    for round_number, advance_round in in_rounds(DISCOVERY_ROUNDS, FIRST_ROUND_SHARE, advance):
        added_count = discover_markers(state)
        if round_number > 0 and not added_count:
            break
        for _ in advancing(range(VOTES_PER_ROUND), advance_round):
            _vote(state)
            for marker_set in state.marker_sets:
                marker_set.update_distributions()
                marker_set.drop(marker_set.superfluous())
        state.keep_only_performers()
        if not state.marker_sets:
            return
    _vote(state)
    state.keep_only_performers()


def add_markers_by_votes(state: LabelState) -> bool:
    """Discover further markers, and give them free tracklets without changing any other. Return whether any stays."""
    old_counts = [len(marker_set.markers) for marker_set in state.marker_sets]
    discover_markers(state)
    any_stays = False
    for marker_set, old_count in zip(state.marker_sets, old_counts):
        if len(marker_set.markers) == old_count:
            continue
        scores, vote_counts = marker_set.network_scores(state.cloud, exclusive=False)
        new_scores = np.where(state.free_tracklets()[:, None], scores[:, old_count:], -1)
        new_markers, _ = assign_tracklets(state.cloud, new_scores, np.sqrt(vote_counts))
        new_point_markers = state.cloud.per_point(np.where(new_markers >= 0, old_count + new_markers, -1))
        marker_set.point_markers = np.maximum(marker_set.point_markers, new_point_markers)
        marker_set.drop(marker_set.superfluous())
        any_stays |= len(marker_set.markers) > old_count
    return any_stays


def _vote(state: LabelState) -> None:
    """Assign the tracklets by their mean votes. The certainty of a mean grows as the root of its count."""
    scores = []
    vote_counts = np.zeros(state.cloud.tracklet_count, int)
    for marker_set in state.marker_sets:
        own_scores, own_counts = marker_set.network_scores(state.cloud, exclusive=True)
        scores.append(own_scores)
        vote_counts += own_counts
    state.assign(scores, np.sqrt(vote_counts) + LEAST_VOTE_WEIGHT)
