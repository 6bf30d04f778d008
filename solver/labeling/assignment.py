"""Give each point at most one marker, and each marker at most one point."""

import heapq

import numpy as np
from torch import Tensor

from ..arrays import Array
from .tracklets import Cloud

SINKHORN_ITERATIONS = 25  # more would balance the probabilities more exactly, which votes do not need


def sinkhorn(odds: Tensor) -> Tensor:
    """Return the (..., N, K) probabilities that each point is each marker, by Sinkhorn's algorithm with dustbins.

    Pᵢₖ = uᵢ oddsᵢₖ vₖ,  with  uᵢ = 1 / (1 + Σₖ oddsᵢₖ vₖ)  and  vₖ = 1 / (1 + Σᵢ uᵢ oddsᵢₖ)

    `odds` are those of each pair against both going to their dustbins: the point is a ghost, and the marker occluded.
    The scales u and v are found in turn. They end as the probabilities of the dustbins, so that with those, every row
    and every column of P sums to one.
    """
    transposed = odds.mT.contiguous()  # with it, both products are of a row vector and a contiguous matrix
    column_scales = odds.new_ones(*odds.shape[:-2], 1, odds.shape[-1])
    for _ in range(SINKHORN_ITERATIONS):
        row_scales = (column_scales @ transposed).add_(1).reciprocal_()
        column_scales = (row_scales @ odds).add_(1).reciprocal_()
    return odds * row_scales.mT * column_scales


def best_matching(odds: Array) -> Array:
    """Return the (N,) column that each row of (N, K) odds is matched with, or -1, by linear assignment.

    The matching maximises Σ log odds over its pairs. A row or a column may stay alone, which counts as odds of 1.
    """
    matching = np.full(len(odds), -1)
    if not (odds > 1).any():
        return matching
    # This import is slow, and a cleanly labelled take never gets here.
    from scipy.optimize import linear_sum_assignment

    # A pair that is no better than staying alone gains nothing, and is undone afterwards.
    gains = np.log(np.maximum(odds, 1))
    rows, columns = linear_sum_assignment(gains, maximize=True)
    is_pair = gains[rows, columns] > 0
    matching[rows[is_pair]] = columns[is_pair]
    return matching


def assign_tracklets(cloud: Cloud, scores: Array, weights: Array) -> tuple[Array, Array]:
    """Return each tracklet's (T,) marker or -1, and its (T,) margin over the next choice that was open to it.

    `scores` is (T, K) log odds against being a ghost, and `weights` is (T,) how much evidence is behind them.

    Tracklets may share a marker unless they overlap in time, so this is no linear assignment, and it is solved
    greedily. The tracklet with the greatest weighted margin chooses first. That closes its marker to all that overlap
    it, which changes their margins in turn.
    """
    # Among many ghosts, few tracklets could be any marker. Only those have a row in what follows.
    contenders = np.flatnonzero((scores > 0).any(axis=1))
    rows = np.full(len(scores), -1)
    rows[contenders] = np.arange(len(contenders))
    open_scores = scores[contenders].clip(0)  # zero where a marker is closed, or no better than being a ghost
    markers = np.full(len(scores), -1)
    margins = np.zeros(len(scores))
    margins[contenders] = _margins(open_scores)
    is_waiting = rows >= 0

    def entries(tracklets: Array) -> list[tuple[float, int]]:
        priorities = -margins[tracklets] * weights[tracklets]  # the heap gives the least first
        return list(zip(priorities.tolist(), tracklets.tolist()))

    queue = entries(contenders)
    heapq.heapify(queue)
    while queue:
        priority, tracklet = heapq.heappop(queue)
        if not is_waiting[tracklet] or priority != -margins[tracklet] * weights[tracklet]:
            continue  # the entry is stale: the tracklet was queued again when its margin changed
        is_waiting[tracklet] = False
        marker = open_scores[rows[tracklet]].argmax()
        if open_scores[rows[tracklet], marker] == 0:
            continue
        markers[tracklet] = marker

        rivals = cloud.overlapping(tracklet)
        rivals = rivals[is_waiting[rivals]]
        rivals = rivals[open_scores[rows[rivals], marker] > 0]
        if len(rivals):
            open_scores[rows[rivals], marker] = 0
            margins[rivals] = _margins(open_scores[rows[rivals]])
            for entry in entries(rivals):
                heapq.heappush(queue, entry)
    return markers, margins


def _margins(scores: Array) -> Array:
    """Return by how much the best of each row's scores beats the second best. None is under the 0 of being a ghost."""
    ascending = np.sort(scores, axis=1)
    return ascending[:, -1:].sum(axis=1) - ascending[:, -2:-1].sum(axis=1)  # a rank that is missing sums to zero
