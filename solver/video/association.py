"""Pair two sets one to one, such as tracks with detections, or the people in two cameras."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Array


def gated_assignment(costs: Array, gate: float) -> dict[int, int]:
    """Return the column for each row of (N, M) costs that gets one, by global nearest neighbour association.

    This is the linear assignment of least total cost, in which a pair that is left unmade costs `gate`. So no pair
    that costs as much is made.
    """
    rows, columns = linear_sum_assignment(np.fmin(costs, gate))
    return {row: column for row, column in zip(rows.tolist(), columns.tolist()) if costs[row, column] < gate}
