"""Tell the performers in a cloud apart, by where each point takes its own performer's chest to be."""

import numpy as np

from ..arrays import Array
from ..capture.recognition import FEWEST_MARKERS
from .assignment import paired
from .predictions import Predictions
from .tracklets import Cloud

AGREEMENT = 0.22  # metres between two points' guesses at the same chest
CLOSEST = 0.4  # metres between two chests
FURTHEST = 0.9  # metres from a point's guess to a chest that it may belong to
LEAST_PRESENCE = 0.12  # the share of the key frames that a performer must be in
LEAST_SIZE = 0.25  # of a further performer's markers, as a share of the fullest one's


def owners(cloud: Cloud, evidence: Predictions, subjects: Array) -> Array:
    """Each tracklet's (T,) performer, or -1. `subjects` (T,) numbers those whom the labels name; they come first."""
    ids, weights = cloud.ids[evidence.frames], np.square(evidence.real, dtype=np.float32)
    named = cloud.spread(subjects)[evidence.frames]
    chests = [_densest(evidence.chests, weights * (named == number))[0] for number in range(subjects.max() + 1)]
    for chest in chests:
        weights = weights * (named < 0) * ~(_apart(evidence.chests, chest) < CLOSEST)
    fullest = max([np.median((named == number).sum(axis=1)) for number in range(len(chests))], default=0)
    chests = _joined(chests, _followed(_crowds(evidence.chests, weights, fullest), evidence, ids))
    if not chests:
        return subjects
    misses = np.stack([np.nan_to_num(_apart(evidence.chests, chest), nan=FURTHEST) for chest in chests], axis=2)
    means, counts = evidence.by_tracklet(cloud, misses.clip(max=2 * FURTHEST))
    nearest = np.where((counts > 0) & (means.min(axis=1) <= FURTHEST + 1e-4), means.argmin(axis=1), -1)
    return np.where(subjects >= 0, subjects, nearest)


def _joined(named: list[Array], found: list[Array]) -> list[Array]:
    """All (B, 3) chests. One that is found only while a named one is absent is that performer, without labels."""
    if not (named and found):
        return named + found
    odds = np.zeros((len(found), len(named)))
    for row, column in np.ndindex(odds.shape):
        own, others = (np.flatnonzero(np.isfinite(chest[:, 0])) for chest in (found[row], named[column]))
        if len(own) and len(others) and np.isin(own, others).mean() < LEAST_PRESENCE:
            first, second = np.unravel_index(np.abs(own[:, None] - others).argmin(), (len(own), len(others)))
            odds[row, column] = 2 + 4 / (0.5 + np.linalg.norm(found[row][own[first]] - named[column][others[second]]))
    chosen, joined = paired(odds), list(named)
    for chest, column in zip(found, chosen):
        if column >= 0:
            joined[column] = np.where(np.isnan(named[column]), chest, named[column])
    return joined + [chest for chest, column in zip(found, chosen) if column < 0]


def _apart(guesses: Array, chest: Array) -> Array:
    return np.linalg.norm(guesses - chest[:, None], axis=2)


def _densest(guesses: Array, weights: Array) -> tuple[Array, Array]:
    """In each of B frames, the (B, 3) place on which most of the (B, N, 3) guesses agree, and their (B,) weight."""
    guesses = np.nan_to_num(guesses)
    squares = (guesses**2).sum(axis=2)
    near = squares[:, None] + squares[..., None] - 2 * guesses @ guesses.swapaxes(1, 2) < AGREEMENT**2
    support = (near @ weights[..., None])[..., 0] * (weights > 0)
    members = near[np.arange(len(near)), support.argmax(axis=1)] * weights
    sizes = members.sum(axis=1)
    return (members[:, None] @ guesses)[:, 0] / np.where(sizes > 0, sizes, np.nan)[:, None], sizes


def _crowds(guesses: Array, weights: Array, fullest: float) -> Array:
    """(B, C, 3) the chests that are plainly there in each frame, in no order; NaN for one that is not."""
    found: list[Array] = []
    while True:
        chest, sizes = _densest(guesses, weights)
        there = sizes >= max(0.6 * FEWEST_MARKERS, LEAST_SIZE * fullest)
        if there.mean() < LEAST_PRESENCE and (fullest or not there.any()):
            return np.stack(found, axis=1) if found else np.zeros((len(guesses), 0, 3))
        found.append(np.where(there[:, None], chest, np.nan))
        weights, fullest = weights * ~(_apart(guesses, chest) < CLOSEST), fullest or np.median(sizes[there])


def _followed(crowds: Array, evidence: Predictions, ids: Array) -> list[Array]:
    """A (B, 3) chest for each performer. One is known again by the tracklets that they last had, or else by place."""
    if crowds.shape[1] < 2:
        return list(crowds.swapaxes(0, 1))
    followed, there = np.full_like(crowds, np.nan), np.isfinite(crowds[..., 0])
    first = int(there.sum(axis=1).argmax())
    for frames in (range(first, len(crowds)), range(first, -1, -1)):
        last, holders = np.nan_to_num(crowds[first]), np.full(ids.max() + 2, -1)
        for frame in frames:
            chests = crowds[frame, there[frame]]
            members = np.linalg.norm(evidence.chests[frame] - chests[:, None], axis=2) < AGREEMENT
            shared = members.astype(float) @ (holders[ids[frame], None] == np.arange(len(last)))
            chosen = paired(2 + shared + 4 / (0.5 + np.linalg.norm(chests[:, None] - last, axis=2)))
            followed[frame, chosen] = last[chosen] = chests
            for performer, own in zip(chosen, members):
                holders[ids[frame, own]] = performer
    return list(followed.swapaxes(0, 1))
