"""Poses should be ones that people take. The mixture has Student's heavy tails, so an acrobat is not held back."""

import copy

import numpy as np
from torch import Tensor

from ...body.pose_prior import PosePrior
from ..equations import FrameEquations
from ..kinematics import Bones, Skeleton
from ..poses import ROOT_FREEDOMS

STRENGTH = 0.15  # below one, as a pose lasts for many frames and would otherwise be counted in each
TAIL_DEGREES = 30.0
SOFTNESS = 4.0  # a temperature that blends the components, so the pose does not jump from one to the next


class UsualPose:
    def __init__(self, skeleton: Skeleton, prior: PosePrior) -> None:
        self.strength = STRENGTH
        covariances = prior.covariances.astype(float)
        self._means = skeleton.tensor(prior.means)[:, None]
        self._precisions = skeleton.tensor(np.linalg.inv(covariances))
        padding = ((0, 0), (ROOT_FREEDOMS, 0), (ROOT_FREEDOMS, 0))
        self._hessians = skeleton.tensor(np.pad(np.linalg.inv(covariances), padding)).flatten(1)
        bases = np.linalg.slogdet(covariances)[1] - 2 * np.log(prior.shares)
        self._bases = skeleton.tensor(bases - bases.min())[:, None]

    def scaled(self, factor: float) -> "UsualPose":
        scaled = copy.copy(self)
        scaled.strength *= factor
        return scaled

    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        offsets = bones.poses.angles - self._means  # (K, F, A)
        pulls = offsets @ self._precisions
        squares = (offsets * pulls).sum(dim=2)
        power = TAIL_DEGREES + offsets.shape[2]
        scores = -(self._bases + power * (squares / TAIL_DEGREES).log1p()) / (2 * SOFTNESS)
        weights = self.strength * scores.softmax(dim=0) * power / (TAIL_DEGREES + squares)
        equations.hessian.flatten(1).addmm_(weights.T, self._hessians)
        equations.gradient[:, ROOT_FREEDOMS:] += (weights[..., None] * pulls).sum(dim=0)
        equations.cost -= self.strength * 2 * SOFTNESS * scores.logsumexp(dim=0)
