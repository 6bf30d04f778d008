"""Find poses from markers alone, with no earlier frame to start from."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..geometry.rotations import quaternions_from_matrices
from ..optim.kinematics import SkinPoints
from ..optim.normal_equations import FrameTerm, descend
from ..optim.poses import ROOT_DOFS, Poses
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.markers import OUTLIER_DISTANCE, MarkerTerm
from ..optim.terms.pose_prior import PosePriorTerm

EXAMPLE_POSES = 1000
LIMBS = ("clavicle_l", "clavicle_r", "thigh_l", "thigh_r")
# Each step's distance at which a marker counts as an outlier, and its factor on the pose prior.
RELAXATION = ((0.3, 200), (0.15, 50), (0.08, 12), (0.05, 3), (OUTLIER_DISTANCE, 1))


@cache
def _example_angles() -> Array:
    return load_pose_prior().draw(EXAMPLE_POSES, np.random.default_rng(0))


class PoseInitialiser:
    def __init__(self, points: SkinPoints, observed: Tensor) -> None:
        self.points, self.observed = points, observed
        skeleton = points.skeleton
        self.pose_prior, self.limits = PosePriorTerm(skeleton, load_pose_prior()), JointLimitTerm(skeleton)
        angles = _example_angles().clip(*skeleton.body.angle_limits.T)
        self._examples = Poses(skeleton.tensor(np.c_[np.tile([0, 0, 0, 1, 0, 0, 0], (len(angles), 1)), angles]))
        self._example_points = points.positions(points.pose(self._examples))

    def terms(self, outlier_distance: float = OUTLIER_DISTANCE, prior_factor: float = 1) -> list[FrameTerm]:
        return [
            MarkerTerm(self.points, self.observed, outlier_distance),
            self.pose_prior.scaled(prior_factor),
            self.limits,
        ]

    def solve(self, frames: Tensor) -> Poses:
        poses = self._guess(self.observed[frames])
        for stage in RELAXATION:
            poses, _ = descend(self.terms(*stage), self.points, poses, frames)
        return poses

    def _guess(self, observed: Tensor) -> Poses:
        """Place the trunk rigidly, then give each limb the angles of the example that its markers resemble most."""
        skeleton, seen, observed = self.points.skeleton, observed[..., :1].isfinite(), observed.nan_to_num()
        usual = self._example_points.mean(dim=0)
        steadiness = seen / (self._example_points.var(dim=0).sum(dim=1, keepdim=True) + 0.06**2)
        shares = steadiness / steadiness.sum(dim=1, keepdim=True)
        centres, usual_centres = (shares * observed).sum(dim=1, keepdim=True), (shares * usual).sum(dim=1, keepdim=True)
        left, _, right = torch.linalg.svd((shares * (observed - centres)).mT @ (usual - usual_centres))
        left[..., 2] *= torch.linalg.det(left @ right)[:, None]
        rotations = left @ right
        local = (observed - centres) @ rotations + usual_centres

        angles = self._examples.angles.mean(dim=0).repeat(len(observed), 1)
        for limb in LIMBS:
            inside = skeleton.lineage[:, skeleton.joint(limb)]
            weights = seen * skeleton.tensor(self.points.weights @ inside)[:, None]
            distances = weights[..., 0] @ (self._example_points**2).sum(dim=2).T
            distances -= 2 * (weights * local).flatten(1) @ self._example_points.flatten(1).T
            own = skeleton.index(np.unique(skeleton.axis_dofs[inside[skeleton.axis_joints]]) - ROOT_DOFS)
            nearest = self._examples.angles[distances.argmin(dim=1)][:, own]
            angles[:, own] = torch.where(weights.sum(dim=1) > 0.5, nearest, angles[:, own])
        orientations = skeleton.tensor(quaternions_from_matrices(rotations.cpu().numpy()))
        return Poses(torch.cat([(centres - usual_centres @ rotations.mT)[:, 0], orientations, angles], dim=1))
