"""Give each point at most one marker and each marker at most one point."""

import heapq

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from .tracklets import Cloud

ITERATIONS = 25


def sinkhorn(odds: Tensor, iterations: int = ITERATIONS) -> Tensor:
    """Probabilities from (..., N, K) odds of each pair against both going to their dustbins, ghost and occluded."""
    columns, turned = odds.new_ones(*odds.shape[:-2], 1, odds.shape[-1]), odds.mT.contiguous()
    for _ in range(iterations):
        rows = (columns @ turned).add_(1).reciprocal_()
        columns = (rows @ odds).add_(1).reciprocal_()
    return odds * rows.mT * columns


def paired(odds: Array) -> Array:
    """(N,) the column that each row of (N, K) odds gets, or -1."""
    shares = sinkhorn(torch.from_numpy(odds.astype(float) ** 3), 300).numpy() * (odds > 1)
    chosen = np.full(len(odds), -1)
    while shares.any():
        row, column = np.unravel_index(shares.argmax(), shares.shape)
        chosen[row], shares[row], shares[:, column] = column, 0, 0
    return chosen


def assign(cloud: Cloud, scores: Array, weights: Array) -> tuple[Array, Array]:
    """Each tracklet's (T,) marker or -1, and its lead over the next choice that was open to it.

    `scores` is (T, K) log odds against being a ghost, and `weights` (T,) how much evidence is behind them. The surest
    tracklet chooses first. That closes its marker to all that overlap it in time, which makes them surer in turn.
    """
    scores = np.c_[scores, np.zeros((len(scores), 1), scores.dtype)]
    chosen, leads = np.full(len(scores), -1), _leads(scores)
    waiting = scores.max(axis=1) > 0
    queue = [(-leads[t] * weights[t], t) for t in np.flatnonzero(waiting).tolist()]
    heapq.heapify(queue)
    while queue:
        urgency, tracklet = heapq.heappop(queue)
        if not waiting[tracklet] or urgency != -leads[tracklet] * weights[tracklet]:
            continue
        waiting[tracklet], marker = False, scores[tracklet].argmax()
        if scores[tracklet, marker] <= 0:
            continue
        chosen[tracklet], rivals = marker, cloud.beside(tracklet)
        rivals = rivals[waiting[rivals] & (scores[rivals, marker] > 0)]
        if len(rivals):
            scores[rivals, marker] = -np.inf
            leads[rivals] = _leads(scores[rivals])
            for rival in rivals.tolist():
                heapq.heappush(queue, (-leads[rival] * weights[rival], rival))
    return chosen, leads


def _leads(scores: Array) -> Array:
    best = np.sort(np.c_[scores.clip(0), np.zeros(len(scores))], axis=1)
    return best[:, -1] - best[:, -2]
