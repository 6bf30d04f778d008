"""Discover the markers that have no label: places on the skin at which free tracklets keep turning up."""

import math

import numpy as np

from ..arrays import Array
from .inference.predictions import Predictions
from .inference.skin_distributions import main_modes
from .label_state import LabelState
from .marker_set import LEAST_MARKER_PRESENCE, MOST_FRAME_SCORE, Marker, MarkerSet, frames_with_performer
from .tracklets import Cloud

STATIC_EXTENT = 0.004  # metres; a tracklet that stays within this has not moved
STATIC_SECONDS = 1  # for which it must do so to be taken for a reflection
# The search costs the product of these two.
MOST_CANDIDATES = 200  # tracklets that are tried as new markers
SURVEYED_FRAMES = 60  # key frames in which they are tried
CANDIDATE_ON_BODY = 0.5  # the mean probability of being on a body that a tracklet needs to propose a marker
SUPPORTER_ON_BODY = 0.3  # and that it needs to count in favour of one
SIGHTING_SCORE = 1  # log odds above which a point counts as a sighting of a candidate


def discover_markers(state: LabelState) -> int:
    """Add the markers that the free tracklets call for to each marker set, still without points. Return how many."""
    cloud = state.cloud
    is_free = state.free_tracklets()
    is_static = (cloud.extents <= STATIC_EXTENT) & (cloud.lengths >= STATIC_SECONDS * cloud.rate)
    added_count = 0
    for marker_set in state.marker_sets:
        # Beside labelled markers, a point that never moves is a reflection, however much it looks like a foot.
        is_usable = is_free & ~is_static if marker_set.match else is_free
        markers = _new_markers(marker_set, cloud, is_usable)
        marker_set.markers += markers
        added_count += len(markers)
    return added_count


def _new_markers(marker_set: MarkerSet, cloud: Cloud, is_usable: Array) -> list[Marker]:
    """Return markers that explain the points of the (T,) usable tracklets."""
    predictions = marker_set.predictions
    on_body, look_counts = predictions.tracklet_means(cloud, predictions.on_body)
    evidence = np.where(is_usable & (on_body > CANDIDATE_ON_BODY), look_counts * on_body, 0)
    candidate_count = min(MOST_CANDIDATES, np.count_nonzero(evidence))
    if not candidate_count:
        return []
    candidates = np.argsort(-evidence, kind="stable")[:candidate_count]
    distributions = _tracklet_distributions(predictions, cloud, candidates)

    rows = np.flatnonzero(frames_with_performer(predictions.on_body.sum(axis=1)))
    survey = predictions.of_key_frames(rows[:: math.ceil(len(rows) / SURVEYED_FRAMES)])
    is_supporter = cloud.per_point(is_usable & (on_body > SUPPORTER_ON_BODY), False)[survey.frames]
    scores = survey.marker_odds(distributions).log().clamp(0, MOST_FRAME_SCORE).numpy()
    return [Marker(distributions[candidate]) for candidate in _greedy_cover(scores * is_supporter[..., None])]


def _tracklet_distributions(predictions: Predictions, cloud: Cloud, tracklets: Array) -> Array:
    """Return the (K, P) distribution that each of these K tracklets has over its key frames."""
    groups = np.full(cloud.tracklet_count, -1)
    groups[tracklets] = np.arange(len(tracklets))
    means = predictions.mean_distributions(cloud.per_point(groups)[predictions.frames], len(tracklets))
    return main_modes(means, predictions.labeler)


def _greedy_cover(scores: Array) -> list[int]:
    """Return the candidates that explain the points, by greedy set cover. Their scores are (B, N, K).

    Each turn takes the candidate whose best points score most over all frames, and removes those points. It ends when
    no candidate is sighted often enough among the points that are left.
    """
    scores = scores.transpose(0, 2, 1).copy()  # (B, K, N), on which the search for the best point is fastest
    best_points = scores.argmax(axis=2)
    best_scores = scores.max(axis=2)
    is_open = np.ones(scores.shape[1], bool)
    chosen: list[int] = []
    while True:
        is_open &= (best_scores > SIGHTING_SCORE).mean(axis=0) >= LEAST_MARKER_PRESENCE
        if not is_open.any():
            return chosen
        candidate = int((best_scores.sum(axis=0) * is_open).argmax())
        chosen.append(candidate)
        is_open[candidate] = False
        explained = np.where(best_scores[:, candidate] > 0, best_points[:, candidate], -1)  # (B,)
        scores[explained >= 0, :, explained[explained >= 0]] = 0
        is_stale = best_points == explained[:, None]
        best_points[is_stale] = scores[is_stale].argmax(axis=1)
        best_scores[is_stale] = scores[is_stale].max(axis=1)
