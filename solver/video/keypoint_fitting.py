"""Fit shape and poses to what cameras saw of one person. The tracker then cleans that motion, as for markers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..contact.foot_contacts import steady
from ..geometry.filters import distances_to, runs
from ..geometry.vectors import unit
from ..optim.kinematics import Bones, Skeleton, SkinPoints
from ..optim.normal_equations import FrameTerm, linearise
from ..optim.pcg import refine
from ..optim.poses import Poses
from ..optim.schur import Estimate, SchurSystem
from ..optim.terms.depth import DepthTerm
from ..optim.terms.known_size import KnownSizeTerm
from ..optim.terms.reprojection import KeypointMeasurement, KeypointTerm, LiftedOffsets, Reprojection
from ..optim.terms.shape_prior import ShapePriorTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..optim.terms.targets import PointTargetTerm
from ..options import Options
from ..stages.initialisation import PoseInitialiser
from ..stages.tracking import track_roughly
from .depth_frames import DepthFrames, skin_samples
from .floor_estimation import SAME_LEVEL, ground_under
from .keypoints import KEYPOINTS, LIFTED, SOLES, keypoint_model
from .lifter import HEIGHT
from .lifting import Lift
from .views import View

# Metres by which a detector misses each keypoint, beyond the offset that it always has.
NOISES = np.array(
    [
        {"hip": 0.03, "index": 0.03, "pinky": 0.03, "heel": 0.025, "toe": 0.025}.get(n.split("_")[0], 0.018)
        for n in KEYPOINTS
    ]
)
OFFSET_SLACK = 0.012  # metres by which a detector's idea of a keypoint differs from the body's
LIFT_TRUST = 1.0  # over the lifter's expected miss
PRIOR = 1.5  # a factor on the pose prior
SHAPE_FRAMES, INDEPENDENT_FRAMES, SHAPE_STEPS = 32, 3, 5
STEPS, SMOOTHING = 4, 2.0
PLANTED_GIVE, HIDDEN_REACH = 0.012, 0.4  # metres
HIDDEN_ODDS = 1.0  # added to the log odds that a hidden sole is planted
LONGEST_GAP = 1.5  # seconds


@dataclass(frozen=True, eq=False)
class Observations:
    """Of one person, in the scene."""

    views: Sequence[View]
    lifts: Sequence[Lift]
    start: Array  # (F, K, 3) a first guess, NaN where there is none
    height: float  # metres, as first guessed
    depth: DepthFrames | None = None  # of the first view

    @cached_property
    def seen(self) -> Array:
        """(F, K)"""
        return np.any([view.seen for view in self.views], axis=0)

    @property
    def planted(self) -> Array:
        """(F, 4) log odds, over the views."""
        return np.mean([lifted.planted for lifted in self.lifts], axis=0)


class KeypointFit:
    def __init__(
        self, skeleton: Skeleton, evidence: Observations, rate: float, options: Options, known: Array | None
    ) -> None:
        """`known` is a saved performer's shape."""
        self.skeleton, self._evidence, self._rate, self._options = skeleton, evidence, rate, options
        self._model, self._free = keypoint_model(skeleton.body), known is None
        self._prior, self._offsets = (
            ShapePriorTerm(skeleton.body, options.sex or "neutral"),
            np.zeros((len(KEYPOINTS), 3)),
        )
        self.shape = _usual_at(skeleton, self._prior, evidence.height) if known is None else known
        self._frames = torch.arange(len(evidence.start), device=skeleton.device)
        self.poses = track_roughly(self.points(), evidence.start.astype(np.float32), rate, None)

    def points(self, skeleton: Skeleton | None = None) -> SkinPoints:
        return SkinPoints(
            skeleton or self.skeleton, self.shape, self._model.at(self.shape) + self._offsets, self._model.weights
        )

    def keypoints(self) -> Array:
        """(F, K, 3)"""
        return self.points().placed(self.poses).cpu().numpy()

    def terms(self, skeleton: Skeleton | None = None) -> tuple[KeypointTerm, list[DepthTerm]]:
        """What the cameras say."""
        skeleton, evidence, measures = skeleton or self.skeleton, self._evidence, list[KeypointMeasurement]()
        for view, lifted in zip(evidence.views, evidence.lifts):
            camera = view.camera
            rays = np.nan_to_num(camera.rays(view.pixels) @ camera.rotation)
            measures.append(
                Reprojection(*map(skeleton.tensor, (camera.position, rays, view.seen * view.confidence / NOISES)))
            )
            ahead = unit(lifted.hips @ camera.rotation)[:, None, None]
            hidden = ~evidence.seen[:, :LIFTED, None, None]
            along = (
                np.where(hidden, np.eye(3), ahead.swapaxes(2, 3) * ahead)
                * (view.present[:, None] / lifted.spreads)[..., None, None]
            )
            trust = LIFT_TRUST / len(evidence.views) ** 1.5 / (1 + (evidence.depth is not None))
            offsets = lifted.relative @ camera.rotation * evidence.height / HEIGHT
            measures.append(LiftedOffsets(skeleton.tensor(offsets), skeleton.tensor(trust * along)))
        depth = [evidence.depth.term(evidence.views[0], skeleton, self.shape)] if evidence.depth else []
        return KeypointTerm(self.points(skeleton), measures), depth

    def improve(self, extra: Sequence[FrameTerm] = ()) -> None:
        points = self.points()
        start, smoothness = (
            PoseInitialiser(points, points.skeleton.tensor(self._evidence.start)),
            SmoothnessTerm(self.skeleton, self._rate, SMOOTHING),
        )
        keypoints, depths = self.terms()
        terms: list[FrameTerm] = [keypoints, *depths, *extra, start.pose_prior.scaled(PRIOR), start.limits]
        for _ in range(STEPS):
            refine(terms, smoothness, points, self.poses, self._frames, 1)

    def fit_shape(self) -> None:
        """With the poses of a few frames, as MoSh does. One camera alone cannot tell size from distance."""
        exact, evidence, count = (
            Skeleton(self.skeleton.body, self.skeleton.device, torch.float64),
            self._evidence,
            len(self.shape),
        )
        shown = evidence.seen.sum(axis=1)
        usable = np.flatnonzero(shown >= 0.8 * np.percentile(shown, 75))
        frames = exact.index(usable[np.unique(np.linspace(0, len(usable) - 1, SHAPE_FRAMES).astype(int))])
        measured = len(evidence.views) > 1 or evidence.depth
        size, poses = (
            KnownSizeTerm(self._options.height or (None if measured else evidence.height), self._options.mass),
            Poses(self.poses[frames].values.double()),
        )
        start = PoseInitialiser(self.points(exact), exact.tensor(evidence.start))
        for _ in range(SHAPE_STEPS):
            estimate, (keypoints, depths) = Estimate(exact, self.shape, self._offsets, np.zeros(0)), self.terms(exact)
            bones = keypoints.points.pose(poses)
            priors = linearise([start.pose_prior.scaled(PRIOR), start.limits], bones, frames)
            equations = SchurSystem(priors, estimate.size, min(1, INDEPENDENT_FRAMES / len(frames)))
            residuals, by_points, by_pose = keypoints.rows(bones, frames)
            turns, by_shape = _by_rest_and_shape(keypoints.points, bones, self._model.directions)
            by_offsets = (by_points.unflatten(2, (-1, 3)).transpose(1, 2) @ turns).transpose(1, 2).flatten(2)
            equations.add_frame_rows(
                by_pose, torch.cat([by_points @ by_shape.flatten(1, 2), by_offsets], dim=2), residuals
            )
            for depth in depths:
                residuals, by_points, by_pose = depth.rows(bones, frames)
                by_shape = _by_rest_and_shape(
                    depth.points, bones, exact.body.shape_directions[:, skin_samples(exact.body)]
                )[1]
                by_shared = torch.nn.functional.pad(
                    (by_points[..., None] * by_shape).sum(dim=2), (0, self._offsets.size)
                )
                equations.add_frame_rows(by_pose, by_shared, residuals)
            equations.add_rows(np.eye(estimate.size)[count:] / OFFSET_SLACK, self._offsets.ravel() / OFFSET_SLACK)
            size.add(equations, estimate, bones)
            self._prior.add(equations, estimate)
            step, pose_steps = equations.steps(np.r_[[self._free] * count, [True] * self._offsets.size])
            estimate, poses = estimate.stepped(step), poses.stepped(pose_steps)
            self.shape, self._offsets = estimate.shape, estimate.placements

    def planted(self) -> Array:
        """(F, 4)"""
        odds = self._evidence.planted + HIDDEN_ODDS * ~self._evidence.seen[:, SOLES]
        return np.transpose([steady(column > 0, self._rate) for column in odds.T])

    def plant_feet(self, triangles: Array | None) -> None:
        """Each planted sole keeps to one place, on the floor or the set if it is near."""
        targets, evidence, floor = (
            self.keypoints(),
            self._evidence,
            self.skeleton.body.rest_vertices(self.shape)[:, 2].min(),
        )
        heights, scales = (self._model.at(self.shape) + self._offsets)[:, 2] - floor, np.zeros(targets.shape[:2])
        usual = SAME_LEVEL if len(evidence.views) == 1 and not evidence.depth else SAME_LEVEL / 5
        for sole, column in zip(SOLES, self.planted().T):
            for frames in (slice(first, last + 1) for first, last in runs(column)):
                place, reach = (
                    np.median(targets[frames, sole], axis=0),
                    usual if evidence.seen[frames, sole].mean() > 0.5 else HIDDEN_REACH,
                )
                standing = ground_under(np.add(place, (0, 0, reach / 2)), triangles) + heights[sole]
                place[2] = standing if abs(place[2] - standing) < reach else place[2]
                scales[frames, sole] = (
                    1 / PLANTED_GIVE / np.hypot(1, np.linalg.norm(targets[frames, sole] - place, axis=1) / reach)
                )
                targets[frames, sole] = place
        self.improve([PointTargetTerm(self.points(), self.skeleton.tensor(targets), self.skeleton.tensor(scales))])

    def for_tracking(self) -> Array:
        """(F, K, 3) keypoints, NaN in short gaps for the infiller. In long ones the lifter's guess is better."""
        seen = self._evidence.seen
        short = ~seen & (np.add(*distances_to(seen)) < LONGEST_GAP * self._rate)
        return np.where(short[..., None], np.nan, self.keypoints()).astype(np.float32)


def _usual_at(skeleton: Skeleton, prior: ShapePriorTerm, height: float) -> Array:
    """The likeliest shape of that height."""
    body = skeleton.body
    tall = body.height_slopes(body.template)
    growth = np.linalg.solve(prior.whitening.T @ prior.whitening, tall)
    return prior.mean + growth * (height - body.height(prior.mean)) / (growth @ tall)


def _by_rest_and_shape(points: SkinPoints, bones: Bones, directions: Array) -> tuple[Tensor, Tensor]:
    """(F, N, 3, 3) and (F, N, 3, S), for points whose rest places have (S, N, 3) directions."""
    turns = points.rest_jacobian(bones)
    return turns, points.shape_jacobian(bones) + turns @ points.skeleton.tensor(directions.transpose(1, 2, 0))
