"""Find the tilt of the floor under keypoints, whose cameras were levelled by a board that someone stood against a wall.

Their feet are too noisy to be seen to rest, as `units_and_axes.find_tilt` needs. But one foot is usually down.
"""

import numpy as np

from ...arrays import Array
from .units_and_axes import FOOT_HEIGHT, TILT_DECIMALS

SHORTEST_PATH = 1.5  # metres; over less, a slope is not told from a step onto a box
HEIGHT_SIGMA = 0.02  # metres by which the lowest point of a foot is off the floor
TILT_SIGMA = 0.03  # metres per metre: the standard deviation of the prior on the slopes
CELL_SIZE = 0.4  # metres; the errors in one square of floor are alike, so all of its frames count as one
CAUCHY_SCALES = np.geomspace(0.15, HEIGHT_SIGMA, 8)  # metres, one for each iteration
LEAST_RISE = 0.03  # metres over the path; less is not told from level
STEEPEST = 0.1  # metres per metre, or 6°; a steeper floor is a ramp or stairs
LEAST_MEAN_WEIGHT = 0.5  # below it, too many cells are off the plane for it to be the floor
LOW_PERCENTILE = 25  # of a cell's heights, as a runner is often in the air


def find_keypoint_tilt(points: Array, sites: Array) -> tuple[float, float]:
    """Return the floor's slopes a along X and Y, from (F, K, 3) metres with Z up and their (K, 3) places at rest.

    cost = Σ_cells ρ((a · x + b − z)²) / HEIGHT_SIGMA² + ‖a‖² / TILT_SIGMA²

    x and z are where the lowest keypoint of the feet is in that cell, less its height at rest.
    """
    on_feet = sites[:, 2] < FOOT_HEIGHT
    feet = points[:, on_feet] - sites[on_feet] * (0, 0, 1)
    feet = feet[np.isfinite(feet[..., 2]).any(axis=1)]
    if not len(feet):
        return 0.0, 0.0
    lowest = feet[np.arange(len(feet)), np.nanargmin(feet[..., 2], axis=1)]
    _, cells = np.unique((lowest[:, :2] / CELL_SIZE).round(), axis=0, return_inverse=True)
    in_cells = [lowest[cells.ravel() == cell] for cell in range(cells.max() + 1)]
    places = np.array([np.median(cell[:, :2], axis=0) for cell in in_cells])
    heights = np.array([np.percentile(cell[:, 2], LOW_PERCENTILE) for cell in in_cells])
    if np.hypot(*np.ptp(places, axis=0)) < SHORTEST_PATH:
        return 0.0, 0.0

    design = np.c_[places - places.mean(axis=0), np.ones(len(places))]
    prior = np.diag([1, 1, 0]) * (HEIGHT_SIGMA / TILT_SIGMA) ** 2
    weights = np.ones(len(places))
    for scale in CAUCHY_SCALES:
        weighted = design.T * weights
        plane = np.linalg.solve(weighted @ design + prior, weighted @ heights)
        weights = 1 / (1 + ((design @ plane - heights) / scale) ** 2)
    slopes = plane[:2]
    if np.ptp(places @ slopes) > LEAST_RISE and np.hypot(*slopes) < STEEPEST and weights.mean() > LEAST_MEAN_WEIGHT:
        return round(float(slopes[0]), TILT_DECIMALS), round(float(slopes[1]), TILT_DECIMALS)
    return 0.0, 0.0
