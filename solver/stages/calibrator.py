"""The calibration that markers and video share: a body's shape, solved together with the poses of a few frames."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from torch import Tensor

from ..body.pose_mixture import load_pose_prior
from ..optim.body_estimate import SHAPE, BodyEstimate
from ..optim.normal_equations import FrameTerm
from ..optim.poses import Poses
from ..optim.schur import FixedBlocks, SharedTerm, linearise_jointly
from ..optim.shape_prior import shape_prior_of
from ..optim.terms.joint_limits import JointLimitTerm
from ..optim.terms.pose_prior import PosePriorTerm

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

    The shape prior is (β − μ)ᵀ Σ⁻¹ (β − μ), with the mean and the covariance of the body's `ShapeMixture` once each
    group is weighed by its probability under all the other terms. Each step weighs them anew. A blend, unlike a choice
    of one group, lets a small change in the data make only a small change in the body.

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

    def step(self, terms: Sequence[SharedTerm[Estimate]], prior_factor: float, choose_sex: bool = False) -> None:
        """Improve the estimate and the poses by one step. `prior_factor` multiplies the pose prior.

        Only a step that is to `choose_sex` first waits for the device.
        """
        frame_terms: list[FrameTerm] = [self._pose_prior.scaled(prior_factor), self._joint_limits]
        system = linearise_jointly(frame_terms, terms, self.estimate, self.poses, self._independent_frames)
        reduced = system.reduced()
        if self._fixed.get(SHAPE) is not True:
            columns = self.estimate.shared.layout.columns(SHAPE)
            hessian, gradient = reduced.marginal(columns)
            if choose_sex:
                self.sex = self._likeliest_sex(hessian, gradient)
            prior = shape_prior_of(self.estimate.skeleton, self.sex)
            weights = prior.log_joints(self.estimate.coefficients, hessian, gradient).softmax(dim=0)
            reduced = reduced.with_cost(columns, *prior.blended_cost(self.estimate.coefficients, weights))
        shared_step, frame_steps = system.steps_of(reduced, self._fixed)
        self.estimate = self.estimate.stepped(shared_step)
        self.poses = self.poses.stepped(frame_steps)

    def _likeliest_sex(self, hessian: Tensor, gradient: Tensor) -> str:
        """Return the sex that the terms, with that Hessian and gradient by the shape, clearly favour, or "neutral"."""

        def log_evidence(sex: str) -> Tensor:
            prior = shape_prior_of(self.estimate.skeleton, sex)
            return prior.log_joints(self.estimate.coefficients, hessian, gradient).logsumexp(dim=0)

        log_odds = float(log_evidence("male") - log_evidence("female"))
        if log_odds > MALE_LOG_ODDS:
            return "male"
        return "female" if log_odds < FEMALE_LOG_ODDS else "neutral"
