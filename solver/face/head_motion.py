"""Take the head's motion out of a face's landmarks, which leaves its expression."""

import numpy as np

from ..arrays import Array
from ..geometry.procrustes import rigid_alignment
from ..geometry.rotations import rotvecs_from_matrices
from ..geometry.vectors import unit
from .landmarks import (
    BROWS,
    INNER_LIP_CENTRES,
    LOWER_LIP_BOTTOM,
    MOUTH_CORNERS,
    NOSE_ROOT,
    RIGID,
    eye_centres,
    eye_distance,
    gap,
)

RIDGE = 0.02  # radians; a head that turns less than this says too little of what a turn does to its landmarks
# These bring the other regressors to a scale on which the same ridge suits them.
BLINK_SCALE = 0.3
MOUTH_SCALE = 10
REWEIGHTINGS = 8  # rounds of iteratively reweighted least squares


def stabilise(points: Array) -> tuple[Array, Array]:
    """Return (F, 68, 3) landmarks in the head's own axes, and the (F, 3, 3) rotations that took them there.

    This is one round of generalised Procrustes analysis: all frames are aligned to the middle one, and then to the mean
    of that. The result faces -Y, and is in distances between the eyes.
    """
    roughly_aligned, _ = _align(points, points[len(points) // 2])
    return _align(points, _facing_front(roughly_aligned.mean(axis=0)))


def remove_crosstalk(points: Array, rotations: Array, closures: Array) -> Array:
    """Return (F, 68, 3) stabilised landmarks without what goes with the head's rotation and with blinking.

    The network's face bends a little with both. So the landmarks are regressed on the pitch and yaw of the (F, 3, 3)
    rotations and on the eyes' (F, 2) closures, and that part is subtracted. The mouth's opening and width are fitted
    beside them and left in, to keep a smile that comes with a nod.
    """
    pitch_and_yaw = rotvecs_from_matrices(rotations)[:, [0, 2]]
    causes = np.c_[pitch_and_yaw, BLINK_SCALE * closures.mean(axis=1)]
    mouth = np.transpose([gap(points, INNER_LIP_CENTRES), gap(points, MOUTH_CORNERS)])
    design = np.c_[causes, MOUTH_SCALE * mouth, np.ones(len(points))]
    design[:, :-1] -= design[:, :-1].mean(axis=0)
    slopes = _robust_ridge_regression(design, points)
    count = causes.shape[1]
    return points - (design[:, :count] @ slopes[:count]).reshape(points.shape)


def _robust_ridge_regression(design: Array, points: Array) -> Array:
    """Return the (N, 68 × 3) slopes B of (F, 68, 3) landmarks y on (F, N) regressors x, of which the last is one.

    B = argmin Σₜ wₜ ‖yₜ − xₜB‖² / Σₜ wₜ + RIDGE² ‖B‖²,  wₜ = 1 / (1 + (rₜ / median r)⁴)

    The intercept has no ridge. rₜ is the brows' mean residual, so frames with an expression of their own are outliers.
    """
    targets = points.reshape(len(points), -1)
    ridge = RIDGE**2 * np.eye(design.shape[1])
    ridge[-1, -1] = 0
    weights = np.ones(len(points))
    for _ in range(REWEIGHTINGS):
        weighted = design.T * weights / weights.sum()
        slopes = np.linalg.solve(weighted @ design + ridge, weighted @ targets)
        residuals = (targets - design @ slopes).reshape(points.shape)
        brow_residuals = np.linalg.norm(residuals.take(BROWS, axis=1), axis=2).mean(axis=1)
        weights = 1 / (1 + (brow_residuals / (np.median(brow_residuals) + 1e-6)) ** 4)
    return slopes


def _align(points: Array, reference: Array) -> tuple[Array, Array]:
    """Lay each frame's rigid landmarks on the (68, 3) reference's by a similarity transform, with their centre at zero.

    Return the (F, 68, 3) landmarks and the (F, 3, 3) rotations R. For centred landmarks x and their targets y, the
    least-squares scale is Σ y·Rx / Σ ‖x‖².
    """
    centred = points - points[:, RIGID].mean(axis=1, keepdims=True)
    target = reference[RIGID] - reference[RIGID].mean(axis=0)
    rotations, _ = rigid_alignment(centred[:, RIGID], target)
    rotated = centred @ rotations.swapaxes(1, 2)
    scales = (rotated[:, RIGID] * target).sum(axis=(1, 2)) / (centred[:, RIGID] ** 2).sum(axis=(1, 2))
    return rotated * scales[:, None, None], rotations


def _facing_front(points: Array) -> Array:
    """Return (68, 3) landmarks turned to have the eyes level and the face upright, in distances between the eyes."""
    right_eye, left_eye = eye_centres(points)
    leftward = unit(left_eye - right_eye)
    backward = unit(np.cross(points[NOSE_ROOT] - points[LOWER_LIP_BOTTOM], leftward))
    upward = np.cross(leftward, backward)
    return points @ np.array([leftward, backward, upward]).T / eye_distance(points)
