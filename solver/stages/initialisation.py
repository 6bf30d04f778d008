"""Find poses from markers alone, with no earlier frame to start from."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..body.pose_mixture import load_pose_prior
from ..geometry.procrustes import rigid_alignment
from ..geometry.rotations import quaternions_from_matrices
from ..optim.forward_kinematics import Skeleton
from ..optim.normal_equations import FrameTerm, descend
from ..optim.poses import Poses
from ..optim.skin_points import SkinPoints
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.markers import OUTLIER_DISTANCE, MarkerTerm
from ..optim.terms.pose_prior import PosePriorTerm
from ..runtime.device import constant_indices, downloaded
from ..runtime.windows import by_window


class AnnealingStep(NamedTuple):
    """The settings of one Gauss-Newton step. Wide ones make the cost smooth, so that a rough guess finds its way."""

    outlier_distance: float  # metres at which a marker's pull is halved
    prior_factor: float  # it multiplies the pose prior


ANNEALING = (
    AnnealingStep(0.3, 200),
    AnnealingStep(0.15, 50),
    AnnealingStep(0.08, 12),
    AnnealingStep(0.05, 3),
    AnnealingStep(OUTLIER_DISTANCE, 1),
)
EXAMPLE_POSES = 1000  # drawn from the pose prior; more give a nearer start, and take longer to search
ROOT_AT_ORIGIN = (0, 0, 0, 1, 0, 0, 0)  # the examples' translation and quaternion
LIMBS = ("clavicle_l", "clavicle_r", "thigh_l", "thigh_r")  # the first joint of each
TRUNK_SIGMA = 0.06  # metres that even a marker on the trunk is taken to stray, so that no few decide the alignment
LEAST_LIMB_MARKERS = 0.5  # in skin weight; a limb with less seen keeps the examples' mean angles


@lru_cache(maxsize=4)
def _examples(skeleton: Skeleton) -> Poses:
    angles = load_pose_prior().draw(EXAMPLE_POSES, np.random.default_rng(0)).clip(*skeleton.body.angle_limits.T)
    return Poses(skeleton.tensor(np.c_[np.tile(ROOT_AT_ORIGIN, (len(angles), 1)), angles]))


class PoseInitialiser:
    """A cold start: align the trunk rigidly, give each limb the nearest example's angles, and anneal from there."""

    def __init__(self, points: SkinPoints, observed: Tensor) -> None:
        """Take the model's N markers, and the (T, N, 3) metres where they were seen, NaN where unseen."""
        skeleton = points.skeleton
        self.points = points
        self.observed = observed
        self.pose_prior = PosePriorTerm(skeleton, load_pose_prior())
        self.joint_limits = JointLimitTerm(skeleton)
        self._examples = _examples(skeleton)
        self._example_markers = points.positions(points.pose(self._examples))  # (E, N, 3)

    def terms(self, outlier_distance: float = OUTLIER_DISTANCE, prior_factor: float = 1) -> list[FrameTerm]:
        """Return the terms of a frame that is solved from its markers alone."""
        return [
            MarkerTerm(self.points, self.observed, outlier_distance),
            self.pose_prior.scaled(prior_factor),
            self.joint_limits,
        ]

    def solve(self, frames: Tensor, steps: Sequence[AnnealingStep] = ANNEALING) -> Poses:
        """Return the poses of (F,) frames of the observed markers."""

        def solve_window(window: slice) -> Poses:
            return self.annealed(self._guess(self.observed[frames[window]]), frames[window], steps)

        return Poses.joined(by_window(solve_window, len(frames), frames.device))

    def annealed(self, poses: Poses, frames: Tensor, steps: Sequence[AnnealingStep]) -> Poses:
        """Return the poses of (F,) frames after those steps."""
        for step in steps:
            poses, _ = descend(self.terms(step.outlier_distance, step.prior_factor), self.points, poses, frames)
        return poses

    def _guess(self, observed: Tensor) -> Poses:
        """Return a first guess at the poses of (F, N, 3) markers."""
        skeleton = self.points.skeleton
        # A marker counts by how little it strays over the examples, so the trunk's decide where the root is.
        examples = self._example_markers
        usual, variances, seen = downloaded(examples.mean(dim=0), examples.var(dim=0).sum(dim=1), observed)
        rotations, root_positions = rigid_alignment(usual, seen, 1 / (variances + TRUNK_SIGMA**2))

        translations, orientations, matrices = skeleton.tensors(
            root_positions, quaternions_from_matrices(rotations), rotations
        )
        from_root = (observed - translations[:, None]) @ matrices
        return Poses(torch.cat([translations, orientations, self._nearest_angles(from_root)], dim=1))

    def _nearest_angles(self, from_root: Tensor) -> Tensor:
        """Return (F, A) angles, with each limb's from the example whose markers on that limb are nearest.

        `from_root` is the (F, N, 3) markers in the root's axes, NaN where unseen.
        """
        skeleton = self.points.skeleton
        seen = from_root[..., :1].isfinite()
        from_root = from_root.nan_to_num()
        example_squares = (self._example_markers**2).sum(dim=2)
        angles = self._examples.angles.mean(dim=0).repeat(len(from_root), 1)
        limbs = skeleton.lineage[:, [skeleton.joint(limb) for limb in LIMBS]].T
        for limb_joints, limb_weights in zip(limbs, skeleton.constant(limbs @ self.points.weights.T)):
            weights = seen * limb_weights[:, None]
            # Σ w ‖example − marker‖² as two matrix products, less Σ w ‖marker‖², which no example changes.
            distances = weights[..., 0] @ example_squares.T
            distances -= 2 * (weights * from_root).flatten(1) @ self._example_markers.flatten(1).T
            limb_angles = constant_indices(skeleton.angles_of(limb_joints), angles)
            nearest = self._examples.angles[distances.argmin(dim=1)][:, limb_angles]
            is_seen = weights.sum(dim=1) > LEAST_LIMB_MARKERS
            angles[:, limb_angles] = torch.where(is_seen, nearest, angles[:, limb_angles])
        return angles
