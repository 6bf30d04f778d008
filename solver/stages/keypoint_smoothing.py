"""Replace a take's keypoints by those of a body that follows them smoothly, with its planted feet held.

A detector is off by centimetres, and for many frames at a time. The tracker trusts its points to millimetres, so it
gets the fitted ones, as it does from video.
"""

import numpy as np
import torch

from ..arrays import Array
from ..body.keypoint_places import keypoints_of
from ..body.pose_mixture import load_pose_prior
from ..contact.debouncing import debounced
from ..geometry.filters import runs, smoothed
from ..geometry.vectors import length
from ..optim.normal_equations import FrameTerm
from ..optim.pcg import refine
from ..optim.skin_points import SkinPoints
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.markers import MARKER_SIGMA, MarkerTerm
from ..optim.terms.pose_prior import PosePriorTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..optim.terms.targets import PointTargetTerm
from ..options import Options
from .denoising import low_passed
from .marker_calibration import Calibrated
from .tracking import track_roughly

# Calibration's median residual is about half of the keypoints' error, as the pose takes up the rest.
SIGMA_PER_RESIDUAL = 2.0
LARGEST_SIGMA = 0.03  # metres
OUTLIER_SIGMAS = 3.0  # at which a keypoint's weight is halved
PRIOR_FACTOR = 1.5  # on the pose prior, against its strength for markers
SMOOTHING = 1.5  # likewise
STEPS = 3  # of Gauss-Newton, each time that the poses are improved
PRECONDITIONER_RATE = 12.0  # Hz

START_SMOOTHING = 0.04  # seconds, of the points that the first poses are fitted to

SOLES = ("heel_l", "heel_r", "toe_l", "toe_r")
LOW_SIGMAS = 3.0  # of the keypoints' error, within which a sole counts as on the floor
SLOW_SPEED = 0.35  # m/s, under which such a sole is planted
SPEED_SMOOTHING = 0.04  # seconds
FOOT_ROLL_SIGMAS = 2.0  # by which a heel or a toe may be higher than the other, and still bear
PLANTED_SIGMA = 0.006  # metres by which a planted sole may move
PLANTING_ROUNDS = 2  # the second holds each sole where the first has brought it


def smoothed_keypoints(points: SkinPoints, observed: Array, calibrated: Calibrated, options: Options) -> Array:
    """Return the model's (F, K, 3) `points` when fitted to the `observed` ones, and NaN where those are unseen.

    All are metres in the scene. Calibration's residual tells how noisy the source is.
    """
    rate = calibrated.prepared.take.rate
    shape = calibrated.performer.shape
    skeleton = points.skeleton
    sigma = float(np.clip(SIGMA_PER_RESIDUAL * calibrated.performer.error, MARKER_SIGMA, LARGEST_SIGMA))
    poses = track_roughly(points, low_passed(observed, START_SMOOTHING * rate), rate, None)
    frames = torch.arange(len(observed), device=skeleton.device)
    smoothness = SmoothnessTerm(skeleton, rate, SMOOTHING * options.smoothing)
    terms: list[FrameTerm] = [
        MarkerTerm(points, skeleton.tensor(observed), OUTLIER_SIGMAS * sigma, sigmas=sigma),
        PosePriorTerm(skeleton, load_pose_prior()).scaled(PRIOR_FACTOR),
        JointLimitTerm(skeleton),
    ]

    def improve(*extra: FrameTerm) -> None:
        for _ in range(STEPS):
            refine([*terms, *extra], smoothness, points, poses, frames, max(1, round(rate / PRECONDITIONER_RATE)))

    improve()
    if options.contacts:
        model = keypoints_of(skeleton.body, SOLES)
        soles = SkinPoints(skeleton, shape, model.at(shape), model.weights)
        standing_heights = model.at(shape)[:, 2] - skeleton.body.rest_vertices(shape)[:, 2].min()
        for _ in range(PLANTING_ROUNDS):
            targets, scales = planted_targets(soles.placed(poses).cpu().numpy(), standing_heights, sigma, rate)
            improve(PointTargetTerm(soles, skeleton.tensor(targets), skeleton.tensor(scales)))
    return np.where(np.isfinite(observed), points.placed(poses).cpu().numpy(), np.nan)


def planted_targets(soles: Array, standing_heights: Array, sigma: float, rate: float) -> tuple[Array, Array]:
    """Return where to hold the (F, 4, 3) SOLES, and the (F, 4) scales 1 / σ, which are zero for one that is free.

    A sole that is low and slow is held on the floor, at its median place in that stretch. `standing_heights` (4,) are
    theirs when the body stands, and `sigma` is the keypoints' error, in metres.
    """
    heights = soles[..., 2] - standing_heights
    speeds = length(np.diff(smoothed(soles, SPEED_SMOOTHING * rate), axis=0, prepend=soles[:1])) * rate
    speeds[0] = speeds[min(1, len(speeds) - 1)]
    tolerance = LOW_SIGMAS * sigma
    is_rolled_off = heights > np.roll(heights, 2, axis=1) + FOOT_ROLL_SIGMAS * sigma
    is_planted = (abs(heights) < tolerance) & (speeds < SLOW_SPEED) & ~is_rolled_off

    targets = soles.copy()
    scales = np.zeros(heights.shape)
    for sole, planted in enumerate(is_planted.T):
        for first, last in runs(debounced(planted, rate)):
            stretch = np.s_[first : last + 1, sole]
            place = np.r_[np.median(soles[stretch][:, :2], axis=0), standing_heights[sole]]
            # By Cauchy's weight, a frame in which the sole is far from that place is held less.
            scales[stretch] = 1 / PLANTED_SIGMA / np.hypot(1, length(soles[stretch] - place) / sigma)
            targets[stretch] = place
    return targets, scales
