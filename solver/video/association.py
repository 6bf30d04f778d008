"""Pair two sets one to one, such as tracks with detections, or the people in two cameras."""

import numpy as np

from ..arrays import Array


def gated_assignment(costs: Array, gate: float) -> dict[int, int]:
    """Return the column for each row of (N, M) costs that gets one, cheapest pair first. No pair reaches `gate`."""
    pairs: dict[int, int] = {}
    for index in np.argsort(costs, axis=None, kind="stable").tolist():
        row, column = divmod(index, costs.shape[1])
        if costs[row, column] < gate and row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs
