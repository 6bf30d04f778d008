"""Fit shape and poses to what cameras saw of one person. The tracker then cleans that motion, as for markers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.age_groups import likeliest_shape
from ..body.pose_mixture import load_pose_prior
from ..contact.debouncing import debounced
from ..geometry.filters import distances_to, envelope, evenly_spaced, runs
from ..geometry.vectors import unit
from ..optim.block_values import BlockValues
from ..optim.body_estimate import OFFSETS, SHAPE, BodyEstimate
from ..optim.forward_kinematics import Skeleton, skeleton_of
from ..optim.normal_equations import FrameTerm
from ..optim.pcg import refine
from ..optim.poses import Poses
from ..optim.schur import SharedTerm
from ..optim.skin_points import SkinPoints
from ..optim.terms.depth_shape import DepthShapeTerm
from ..optim.terms.held_distance import HeldDistance
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.keypoint_data import KeypointMeasurement, KeypointTerm
from ..optim.terms.keypoint_shape import KeypointShapeTerm
from ..optim.terms.known_size import KnownSizeTerm
from ..optim.terms.lifted_offsets import LiftedOffsets
from ..optim.terms.pose_prior import PosePriorTerm
from ..optim.terms.reprojection import Reprojection
from ..optim.terms.shared_prior import SharedPriorTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..optim.terms.targets import PointTargetTerm
from ..options import Options
from ..stages.calibrator import Calibrator
from ..stages.tracking import track_roughly
from .depth_frames import DepthFrames, skin_samples
from .floor_estimation import SAME_LEVEL, ground_under
from .framing import LONGEST_GAP
from .keypoints import HIPS, KEYPOINTS, LIFTED_COUNT, SOLES, keypoint_model
from .lifter import HEIGHT
from .lifting import Lift
from .posture import HiddenLegs
from .views import View

# Metres by which a detector is off at each keypoint, beyond the offset that it always has.
USUAL_SIGMA = 0.018
PART_SIGMAS = {"hip": 0.03, "index": 0.03, "pinky": 0.03, "heel": 0.025, "toe": 0.025}
KEYPOINT_SIGMAS = np.array([PART_SIGMAS.get(name.split("_")[0], USUAL_SIGMA) for name in KEYPOINTS])
OFFSET_SIGMA = 0.012  # metres by which a detector's idea of a keypoint differs from the body's

# A lifted pose counts for less where depth is also measured, by other cameras or by a depth camera.
LIFT_VIEWS_POWER = 1.5  # its σ grows with this power of the number of views
LIFT_DEPTH_FACTOR = 2  # and by this factor with a depth camera

HELD_DISTANCE_SIGMA = 0.02  # metres by which a body may leave a distance that the frames around it gave
HELD_DISTANCE_SECONDS = 0.1  # on each side of such frames, over which it is let go

PRIOR_FACTOR = 1.5  # on the pose prior, against its strength for markers
SMOOTHING = 2.0  # the strength of smoothness, likewise
POSE_STEPS = 4  # of Gauss-Newton, each time that the poses are improved

CALIBRATION_FRAMES = 32  # at most, evenly spaced over those that show the person well
WELL_SEEN_SHARE = 0.8  # of the keypoints that a good frame shows, which such a frame must show
GOOD_FRAME_PERCENTILE = 75  # of the frames' counts of keypoints
INDEPENDENT_FRAMES = 3  # what all those frames together count for against the priors
CALIBRATION_STEPS = 5

PLANTED_SIGMA = 0.012  # metres by which a planted sole may move
MEASURED_LEVEL = SAME_LEVEL / 5  # metres from the ground within which a sole is put on it, where depth is measured
HIDDEN_LEVEL = 0.4  # likewise for a sole that is mostly hidden, whose height is only a guess
HIDDEN_LOG_ODDS = 1.0  # added to the log odds that a hidden sole is planted


@dataclass(frozen=True, eq=False)
class Observations:
    """What the cameras saw of one person, in the scene."""

    views: Sequence[View]
    lifts: Sequence[Lift]  # one for each view
    start: Array  # (F, K, 3) a first guess at the keypoints, NaN where there is none
    height: float  # metres, as first guessed
    depth: DepthFrames | None = None  # of the first view
    legs: HiddenLegs | None = None  # if the feet are hidden for long

    @cached_property
    def seen(self) -> Array:
        """Whether any view shows each keypoint, (F, K)."""
        return np.any([view.seen for view in self.views], axis=0)

    @property
    def planted(self) -> Array:
        """The (F, 4) log odds that each of SOLES is planted, averaged over the views."""
        return np.mean([lifted.planted for lifted in self.lifts], axis=0)

    @property
    def measures_depth(self) -> bool:
        """Whether distance is measured. One ordinary camera cannot tell it from size."""
        return len(self.views) > 1 or self.depth is not None


@dataclass(frozen=True, eq=False)
class KeypointEstimate(BodyEstimate):
    """A body whose K keypoints a detector sees at unknown OFFSETS."""

    @staticmethod
    def at(skeleton: Skeleton, shape: Array, offsets: Array) -> "KeypointEstimate":
        shared = BlockValues.of_vectors({SHAPE: skeleton.tensor(shape), OFFSETS: skeleton.tensor(offsets)})
        return KeypointEstimate(shared, skeleton)

    @property
    def offsets(self) -> Array:
        return self.on_host(OFFSETS).reshape(-1, 3)

    @cached_property
    def points(self) -> SkinPoints:
        return _keypoints_on(self.skeleton, self.shape, self.offsets)


class KeypointFit:
    """One person's shape and poses, which start from the first guess and are improved in turn."""

    def __init__(
        self, skeleton: Skeleton, observations: Observations, rate: float, options: Options, known: Array | None
    ) -> None:
        """`known` is a saved performer's shape, which stays as it is."""
        self.skeleton = skeleton
        self.held: list[FrameTerm] = []  # further terms, for every improvement
        self._observations = observations
        self._rate = rate
        self._options = options
        self._sex = options.sex or "neutral"
        self._is_shape_known = known is not None
        self._offsets = np.zeros((len(KEYPOINTS), 3))
        self.shape = likeliest_shape(skeleton.body, self._sex, observations.height) if known is None else known
        self.poses = track_roughly(self.points(), observations.start.astype(np.float32), rate, None)

    def points(self) -> SkinPoints:
        return _keypoints_on(self.skeleton, self.shape, self._offsets)

    def keypoints(self) -> Array:
        """Return the model's (F, K, 3) keypoints in the scene."""
        return self.points().placed(self.poses).cpu().numpy()

    def improve(self, extra: Sequence[FrameTerm] = ()) -> None:
        """Fit the poses of all frames together, to the cameras and to any `extra` terms."""
        skeleton = self.skeleton
        observations = self._observations
        points = self.points()
        measurements = _measurements(observations, skeleton)
        if not observations.measures_depth and observations.lifts[0].overruled.any():
            measurements.append(_held_distance(observations, skeleton, self._rate))
        terms: list[FrameTerm] = [KeypointTerm(points, measurements)]
        if observations.depth:
            terms.append(observations.depth.term(observations.views[0], skeleton, self.shape))
        terms += [*extra, *self.held]
        terms += [PosePriorTerm(skeleton, load_pose_prior()).scaled(PRIOR_FACTOR), JointLimitTerm(skeleton)]
        smoothness = SmoothnessTerm(skeleton, self._rate, SMOOTHING)
        frames = torch.arange(len(self.poses), device=skeleton.device)
        for _ in range(POSE_STEPS):
            refine(terms, smoothness, points, self.poses, frames, group=1)

    def fit_shape(self) -> None:
        """Calibrate the shape and the keypoints' offsets on a few frames, in double precision."""
        skeleton = skeleton_of(self.skeleton.body, self.skeleton.device, torch.float64)
        frames = skeleton.index(_well_seen_frames(self._observations.seen))
        estimate = KeypointEstimate.at(skeleton, self.shape, self._offsets)
        poses = Poses(self.poses[frames].values.double())
        calibrator = Calibrator(estimate, poses, self._sex, {SHAPE: self._is_shape_known}, INDEPENDENT_FRAMES)
        terms = self._calibration_terms(skeleton, frames)
        for _ in range(CALIBRATION_STEPS):
            calibrator.step(terms, PRIOR_FACTOR)
        self.shape = calibrator.estimate.shape
        self._offsets = calibrator.estimate.offsets

    def _calibration_terms(self, skeleton: Skeleton, frames: Tensor) -> list[SharedTerm[KeypointEstimate]]:
        body = skeleton.body
        observations = self._observations
        height = self._options.height
        if not height and not observations.measures_depth:
            height = observations.height
        terms: list[SharedTerm[KeypointEstimate]] = [
            KeypointShapeTerm(_measurements(observations, skeleton), keypoint_model(body).directions, frames),
            SharedPriorTerm.around_zero(OFFSETS, self._offsets.size, OFFSET_SIGMA),
            KnownSizeTerm(height, self._options.mass),
        ]
        if observations.depth:
            term_at = partial(observations.depth.term, observations.views[0], skeleton)
            terms.append(DepthShapeTerm(term_at, body.shape_directions[:, skin_samples(body)], frames))
        return terms

    def planted(self) -> Array:
        """Return (F, 4) whether each of SOLES is planted."""
        is_hidden = ~self._observations.seen[:, SOLES]
        log_odds = self._observations.planted + np.where(is_hidden, HIDDEN_LOG_ODDS, 0)
        if self._observations.legs:
            log_odds[self._observations.legs.feet_hidden] = -1  # the steps of invented legs are planned later
        return np.transpose([debounced(column > 0, self._rate) for column in log_odds.T])

    def plant_feet(self, triangles: Array | None) -> None:
        """Improve the poses with each planted sole held to one place: on the floor, or a set's triangles, if near."""
        body = self.skeleton.body
        rest_keypoints = keypoint_model(body).at(self.shape) + self._offsets
        standing_heights = rest_keypoints[:, 2] - body.rest_vertices(self.shape)[:, 2].min()
        targets = self.keypoints()
        scales = np.zeros(targets.shape[:2])
        for sole, planted in zip(SOLES, self.planted().T):
            for first, last in runs(planted):
                frames = slice(first, last + 1)
                tolerance = self._level_tolerance(sole, frames)
                place = np.median(targets[frames, sole], axis=0)
                on_ground = ground_under(np.add(place, (0, 0, tolerance / 2)), triangles) + standing_heights[sole]
                if abs(place[2] - on_ground) < tolerance:
                    place[2] = on_ground
                # By Cauchy's weight, a frame in which the sole is far from that place is held less.
                distances = np.linalg.norm(targets[frames, sole] - place, axis=1)
                scales[frames, sole] = 1 / PLANTED_SIGMA / np.hypot(1, distances / tolerance)
                targets[frames, sole] = place
        self.improve([PointTargetTerm(self.points(), self.skeleton.tensor(targets), self.skeleton.tensor(scales))])

    def _level_tolerance(self, sole: int, frames: slice) -> float:
        """Return the metres by which a sole's fitted place may be wrong in these frames."""
        is_mostly_seen = self._observations.seen[frames, sole].mean() > 0.5
        if not is_mostly_seen:
            return HIDDEN_LEVEL
        return MEASURED_LEVEL if self._observations.measures_depth else SAME_LEVEL

    def for_tracking(self) -> Array:
        """Return the (F, K, 3) keypoints as markers for the tracker. Short gaps are NaN, for its infiller."""
        seen = self._observations.seen
        since_seen, until_seen = distances_to(seen)
        in_short_gap = ~seen & (since_seen + until_seen < LONGEST_GAP * self._rate)
        return np.where(in_short_gap[..., None], np.nan, self.keypoints()).astype(np.float32)


def _keypoints_on(skeleton: Skeleton, shape: Array, offsets: Array) -> SkinPoints:
    model = keypoint_model(skeleton.body)
    return SkinPoints(skeleton, shape, model.at(shape) + offsets, model.weights)


def _measurements(observations: Observations, skeleton: Skeleton) -> list[KeypointMeasurement]:
    """Return what each view says of the keypoints: the rays that they are on, and the pose that was lifted."""
    measurements: list[KeypointMeasurement] = []
    for view, lifted in zip(observations.views, observations.lifts):
        measurements.append(_reprojection(view, skeleton))
        measurements.append(_lifted_offsets(observations, view, lifted, skeleton))
    return measurements


def _reprojection(view: View, skeleton: Skeleton) -> Reprojection:
    rays = np.nan_to_num(view.rays())
    scales = view.seen * view.confidence / KEYPOINT_SIGMAS
    return Reprojection(skeleton.tensor(view.origins), skeleton.tensor(rays), skeleton.tensor(scales))


def _lifted_offsets(observations: Observations, view: View, lifted: Lift, skeleton: Skeleton) -> LiftedOffsets:
    """Return a view's lifted pose. It gives only depth for a keypoint that is seen, and all three axes otherwise."""
    rotation = view.camera.rotation
    line_of_sight = unit(lifted.hips @ rotation)[:, None, None]
    along_sight = line_of_sight.swapaxes(2, 3) * line_of_sight
    is_hidden = ~observations.seen[:, :LIFTED_COUNT, None, None]
    scales = view.present[:, None] / lifted.expected_errors
    weights = np.where(is_hidden, np.eye(3), along_sight) * scales[..., None, None]

    confidence = 1 / len(observations.views) ** LIFT_VIEWS_POWER
    if observations.depth:
        confidence /= LIFT_DEPTH_FACTOR
    offsets = lifted.relative @ rotation * observations.height / HEIGHT
    return LiftedOffsets(skeleton.tensor(offsets), skeleton.tensor(confidence * weights))


def _held_distance(observations: Observations, skeleton: Skeleton, rate: float) -> HeldDistance:
    """Hold the hips where their distance was overruled, or the keypoints would draw them back to the wrong one."""
    view, lifted = observations.views[0], observations.lifts[0]
    from_camera = lifted.hips @ view.camera.rotation * observations.height / HEIGHT
    scales = envelope(lifted.overruled, round(HELD_DISTANCE_SECONDS * rate)) / HELD_DISTANCE_SIGMA
    if observations.legs:
        scales = scales * ~observations.legs.feet_hidden  # hips over invented legs get a path of their own
    shares = np.isin(np.arange(len(KEYPOINTS)), HIPS) / len(HIPS)
    targets, sights = view.origins + from_camera, unit(from_camera) * scales[:, None]
    return HeldDistance(skeleton.tensor(shares), skeleton.tensor(targets), skeleton.tensor(sights))


def _well_seen_frames(seen: Array) -> Array:
    """Return the frames to calibrate on, given which (F, K) keypoints are seen."""
    counts = seen.sum(axis=1)
    usable = np.flatnonzero(counts >= WELL_SEEN_SHARE * np.percentile(counts, GOOD_FRAME_PERCENTILE))
    return evenly_spaced(usable, CALIBRATION_FRAMES)
