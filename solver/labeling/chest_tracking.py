"""Tell the performers in a cloud apart, by where each point takes its own performer's chest to be.

The points' guesses are clustered in each key frame, as in Hough voting, and the clusters are followed through the take.
A chest track is the result for one performer: (B, 3) metres, NaN in the key frames that the performer is absent from.
"""

import numpy as np

from ..arrays import Array
from ..capture.recognition import FEWEST_MARKERS
from ..geometry.vectors import dot
from .assignment import best_matching
from .inference.predictions import Predictions
from .tracklets import Cloud

CLUSTER_RADIUS = 0.22  # metres within which two guesses are at the same chest
CHEST_SEPARATION = 0.4  # metres; guesses this near a chest that is already found cannot make another performer
FURTHEST_GUESS = 0.9  # metres between a tracklet's guesses and a chest, on average, beyond which it is not that body's
LEAST_PERFORMER_PRESENCE = 0.12  # the share of the key frames that a further performer must be in
LEAST_CLUSTER_WEIGHT = 0.6 * FEWEST_MARKERS  # less than that count, because a point weighs less than one
LEAST_RELATIVE_WEIGHT = 0.25  # of a further performer's cluster, as a share of the fullest one's
BATCH_PAIRS = 500_000  # of guesses, which are compared at once

# The odds that two chests d metres apart are one performer's are BASE_ODDS + NEARNESS_ODDS / (NEARNESS_SOFTENING + d).
BASE_ODDS = 2  # above 1, so that a chest is matched however far it has moved
NEARNESS_ODDS = 4  # metres; it weighs nearness against shared tracklets, each of which adds 1
NEARNESS_SOFTENING = 0.5  # metres; it bounds what nearness can count for


def tracklet_performers(cloud: Cloud, predictions: Predictions, labelled_performers: Array) -> Array:
    """Return each tracklet's (T,) performer, or -1.

    `labelled_performers` is (T,) the same, as far as the labels tell. Those stay, and further performers follow them.
    """
    chest_tracks = _chest_tracks(cloud, predictions, labelled_performers)
    if not chest_tracks:
        return labelled_performers
    # A chest that is absent counts neither for nor against a tracklet, and one wild guess counts only so much.
    distances = [np.nan_to_num(_distances(predictions.chests, track), nan=FURTHEST_GUESS) for track in chest_tracks]
    bounded_distances = np.stack(distances, axis=2).clip(max=2 * FURTHEST_GUESS)
    mean_distances, look_counts = predictions.tracklet_means(cloud, bounded_distances)
    is_near = (look_counts > 0) & (mean_distances.min(axis=1) <= FURTHEST_GUESS + 1e-4)
    nearest = np.where(is_near, mean_distances.argmin(axis=1), -1)
    return np.where(labelled_performers >= 0, labelled_performers, nearest)


def _chest_tracks(cloud: Cloud, predictions: Predictions, labelled_performers: Array) -> list[Array]:
    """Return the chest track of each performer, with the labelled ones first."""
    guesses = predictions.chests
    weights = np.square(predictions.on_body, dtype=np.float32)
    point_performers = cloud.per_point(labelled_performers)[predictions.frames]

    labelled_tracks = []
    fullest_weight = 0.0
    for performer in range(labelled_performers.max() + 1):
        is_own = point_performers == performer
        track, _ = _heaviest_cluster(guesses, weights * is_own)
        labelled_tracks.append(track)
        fullest_weight = max(fullest_weight, np.median(is_own.sum(axis=1)))

    for track in labelled_tracks:
        weights = _without_guesses_near(track, guesses, weights * (point_performers < 0))
    clusters = _clusters(guesses, weights, fullest_weight)
    found_tracks = _follow_clusters(clusters, guesses, cloud.tracklets[predictions.frames])
    return _merge_tracks(labelled_tracks, found_tracks)


def _heaviest_cluster(guesses: Array, weights: Array) -> tuple[Array, Array]:
    """Return each frame's (B, 3) place on which most of its (B, N, 3) guesses agree, and their (B,) total weight.

    The place is the weighted mean of the guesses around the one that has most weight within CLUSTER_RADIUS, which is
    one step of mean shift. It is NaN in a frame without weight.
    """
    # Only the guesses that have weight are compared with each other, and in a few frames at a time.
    width = max(1, np.count_nonzero(weights, axis=1).max())
    slots = np.argsort(weights == 0, axis=1, kind="stable")[:, :width]
    weights = np.take_along_axis(weights, slots, axis=1)
    guesses = np.nan_to_num(np.take_along_axis(guesses, slots[..., None], axis=1))
    batch_size = 1 + BATCH_PAIRS // width**2
    batches = [slice(first, first + batch_size) for first in range(0, len(guesses), batch_size)]
    member_weights = np.concatenate([_member_weights(guesses[batch], weights[batch]) for batch in batches])
    totals = member_weights.sum(axis=1)
    weighted_sums = (member_weights[:, None] @ guesses)[:, 0]
    return weighted_sums / np.where(totals > 0, totals, np.nan)[:, None], totals


def _member_weights(guesses: Array, weights: Array) -> Array:
    """Return the (B, N) weights, with zero for the guesses that are not around the one with most weight near it."""
    squares = dot(guesses, guesses)
    is_near = squares[:, None] + squares[..., None] - 2 * guesses @ guesses.swapaxes(1, 2) < CLUSTER_RADIUS**2
    support = (is_near @ weights[..., None])[..., 0] * (weights > 0)
    return is_near[np.arange(len(guesses)), support.argmax(axis=1)] * weights


def _clusters(guesses: Array, weights: Array, fullest_weight: float) -> Array:
    """Return the (B, chests, 3) chests that are plainly there in each frame, heaviest first, and NaN for the others.

    `fullest_weight` is the usual weight of the fullest performer's cluster, or zero if no performer is known yet.
    """
    clusters: list[Array] = []
    while True:
        chests, totals = _heaviest_cluster(guesses, weights)
        is_present = totals >= max(LEAST_CLUSTER_WEIGHT, LEAST_RELATIVE_WEIGHT * fullest_weight)
        is_first = not fullest_weight
        is_performer = is_present.any() if is_first else is_present.mean() >= LEAST_PERFORMER_PRESENCE
        if not is_performer:
            break
        clusters.append(np.where(is_present[:, None], chests, np.nan))
        weights = _without_guesses_near(chests, guesses, weights)
        if is_first:
            fullest_weight = np.median(totals[is_present])
    return np.stack(clusters, axis=1) if clusters else np.zeros((len(guesses), 0, 3))


def _follow_clusters(clusters: Array, guesses: Array, tracklets: Array) -> list[Array]:
    """Return the chest tracks that the (B, chests, 3) clusters make. `tracklets` is (B, N), as the guesses are.

    From the frame with most performers, this goes forwards and then backwards. A performer is known again by the
    tracklets that they last had, or else by where they last were.
    """
    key_frame_count, performer_count, _ = clusters.shape
    if performer_count < 2:
        return list(clusters.swapaxes(0, 1))
    tracks = np.full_like(clusters, np.nan)
    is_present = np.isfinite(clusters[..., 0])
    fullest_frame = int(is_present.sum(axis=1).argmax())
    for frames in (range(fullest_frame, key_frame_count), range(fullest_frame, -1, -1)):
        last_chests = np.nan_to_num(clusters[fullest_frame])
        last_performers = np.full(tracklets.max() + 2, -1)  # of each tracklet; the last is for the padding
        for frame in frames:
            chests = clusters[frame, is_present[frame]]
            is_member = np.linalg.norm(guesses[frame] - chests[:, None], axis=2) < CLUSTER_RADIUS
            was_performers = last_performers[tracklets[frame], None] == np.arange(performer_count)
            shared_counts = is_member.astype(float) @ was_performers
            distances = np.linalg.norm(chests[:, None] - last_chests, axis=2)
            performers = best_matching(BASE_ODDS + shared_counts + _nearness_odds(distances))
            tracks[frame, performers] = chests
            last_chests[performers] = chests
            for performer, members in zip(performers, is_member):
                last_performers[tracklets[frame, members]] = performer
    return list(tracks.swapaxes(0, 1))


def _merge_tracks(labelled_tracks: list[Array], found_tracks: list[Array]) -> list[Array]:
    """Return all the tracks. One found only while a labelled performer is absent is that performer, without labels."""
    if not labelled_tracks or not found_tracks:
        return labelled_tracks + found_tracks
    odds = [[_continuation_odds(found, labelled) for labelled in labelled_tracks] for found in found_tracks]
    tracks = list(labelled_tracks)
    for found, performer in zip(found_tracks, best_matching(np.array(odds, float))):
        if performer < 0:
            tracks.append(found)
        else:
            tracks[performer] = np.where(np.isnan(tracks[performer]), found, tracks[performer])
    return tracks


def _continuation_odds(found: Array, labelled: Array) -> float:
    """Return the odds that two chest tracks are one performer's, by their distance when they are nearest in time."""
    found_frames = np.flatnonzero(np.isfinite(found[:, 0]))
    labelled_frames = np.flatnonzero(np.isfinite(labelled[:, 0]))
    if not len(found_frames) or not len(labelled_frames):
        return 0
    if np.isin(found_frames, labelled_frames).mean() >= LEAST_PERFORMER_PRESENCE:  # both are there at once
        return 0
    later = np.searchsorted(labelled_frames, found_frames)
    neighbours = labelled_frames.take([later - 1, later], mode="clip").T  # the one before each, and the one after
    row, side = np.unravel_index(np.abs(neighbours - found_frames[:, None]).argmin(), neighbours.shape)
    distance = np.linalg.norm(found[found_frames[row]] - labelled[neighbours[row, side]], axis=-1)
    return float(BASE_ODDS + _nearness_odds(distance))


def _nearness_odds(distances: Array) -> Array:
    return NEARNESS_ODDS / (NEARNESS_SOFTENING + distances)


def _distances(guesses: Array, chests: Array) -> Array:
    """Return the (B, N) metres from (B, N, 3) guesses to each frame's (B, 3) chest."""
    return np.linalg.norm(guesses - chests[:, None], axis=2)


def _without_guesses_near(chests: Array, guesses: Array, weights: Array) -> Array:
    """Return the (B, N) weights, with zero for the guesses that these (B, 3) chests explain."""
    is_explained = _distances(guesses, chests) < CHEST_SEPARATION  # false where either is NaN
    return weights * ~is_explained
