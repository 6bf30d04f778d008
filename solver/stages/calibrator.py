"""The calibration that markers and video share: a body's shape, solved together with the poses of a few frames."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from ..body.pose_mixture import load_pose_prior
from ..optim.body_estimate import SHAPE, BodyEstimate
from ..optim.normal_equations import FrameTerm
from ..optim.poses import Poses
from ..optim.schur import FixedBlocks, ReducedSystem, SharedTerm, descend_jointly, linearise_jointly
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.pose_prior import PosePriorTerm
from ..optim.terms.shape_prior import ShapePriorTerm

# The log odds for a man at which a sex is chosen. The model's own errors make them overconfident, and a woman's chest
# on a short man is the mistake that shows most.
MALE_LOG_ODDS = 4.0
FEMALE_LOG_ODDS = -8.0

Estimate = TypeVar("Estimate", bound=BodyEstimate)


class Calibrator(Generic[Estimate]):
    """Gauss-Newton over an estimate's shared blocks and the poses θ of F frames, which the Schur complement eliminates.

    cost = w Σ_frames (data(θ, β, …) + f · pose prior(θ) + joint limits(θ)) + shared terms(β, …) + shape prior(β)

    w = min(1, independent_frames / F), because the frames' errors are far from independent. f is each step's
    `prior_factor`.

    A source, such as markers or video, brings the estimate, with any unknowns of its own, and the terms of its data.
    """

    def __init__(
        self, estimate: Estimate, poses: Poses, sex: str, fixed: FixedBlocks, independent_frames: float
    ) -> None:
        """Start from `estimate` and `poses`. All frames together count as `independent_frames` against the priors."""
        self.estimate = estimate
        self.poses = poses
        self.sex = sex  # whose shape prior is used
        self._fixed = fixed
        self._independent_frames = independent_frames
        self._pose_prior = PosePriorTerm(estimate.skeleton, load_pose_prior())
        self._joint_limits = JointLimitTerm(estimate.skeleton)

    def step(self, terms: Sequence[SharedTerm[Estimate]], prior_factor: float) -> None:
        """Improve the estimate and the poses by one step. `prior_factor` multiplies the pose prior."""
        shape_prior = ShapePriorTerm(self.estimate.skeleton.body, self.sex)
        self.estimate, self.poses = descend_jointly(
            self._frame_terms(prior_factor),
            [*terms, shape_prior],
            self.estimate,
            self.poses,
            self._independent_frames,
            self._fixed,
        )

    def choose_sex(self, terms: Sequence[SharedTerm[Estimate]], prior_factor: float) -> None:
        """Go on with the men's or the women's shape prior if the terms clearly favour it, or else the neutral one."""
        frame_terms = self._frame_terms(prior_factor)
        reduced = linearise_jointly(frame_terms, terms, self.estimate, self.poses, self._independent_frames).reduced()
        log_odds = self._log_evidence(reduced, "male") - self._log_evidence(reduced, "female")
        if log_odds > MALE_LOG_ODDS:
            self.sex = "male"
        elif log_odds < FEMALE_LOG_ODDS:
            self.sex = "female"
        else:
            self.sex = "neutral"

    def _frame_terms(self, prior_factor: float) -> list[FrameTerm]:
        return [self._pose_prior.scaled(prior_factor), self._joint_limits]

    def _log_evidence(self, reduced: ReducedSystem, sex: str) -> float:
        """Return the log marginal likelihood under one sex's shape prior, up to a constant that the sexes share.

        `reduced` holds every term but that prior. By Laplace's approximation,

            −2 log evidence = the least cost + log det H + log det Σ

        where H is the Hessian with the prior added, and Σ the prior's covariance.
        """
        prior = ShapePriorTerm(self.estimate.skeleton.body, sex)
        residuals = prior.residuals(self.estimate)
        columns = self.estimate.shared.layout.columns(SHAPE)
        hessian = reduced.hessian.cpu().numpy().copy()
        hessian[columns, columns] += prior.whitening.T @ prior.whitening
        gradient = reduced.gradient.cpu().numpy().copy()
        gradient[columns] += residuals @ prior.whitening

        least_cost = residuals @ residuals - gradient @ np.linalg.solve(hessian, gradient)
        _, log_det_hessian = np.linalg.slogdet(hessian)
        log_det_covariance = -2 * np.log(prior.whitening.diagonal()).sum()
        return -float(least_cost + log_det_hessian + log_det_covariance) / 2
