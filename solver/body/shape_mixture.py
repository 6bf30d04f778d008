"""The shapes of people of any age and build: a mixture with one Gaussian for each group, such as children of 6 to 9."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array

# The standard deviation of every coefficient that is added to each group's, so that no shape is impossible in any.
LEAST_SIGMA = 0.02
# The standard deviation of every coefficient within which a shape resembles a group's. It is half of the distance
# between a teenager's mean and an adult's, so that a shape that lies between two groups resembles both.
RESEMBLANCE_SIGMA = 3.0


@dataclass(frozen=True, eq=False)
class ShapeMixture:
    """The shapes of one sex, or of both, in G groups.

    p(β) = Σ_g share_g N(β; μ_g, Σ_g)
    """

    names: tuple[str, ...]
    is_child: Array  # (G,)
    shares: Array  # (G,) how many performers are expected to be of each group; they sum to one
    means: Array  # (G, S)
    covariances: Array  # (G, S, S)

    @staticmethod
    def of_adults(mean: Array, covariance: Array) -> "ShapeMixture":
        """Return the mixture whose only group has this (S,) mean and (S, S) covariance."""
        return ShapeMixture(("adult",), np.zeros(1, bool), np.ones(1), mean[None], covariance[None])

    @cached_property
    def precisions(self) -> Array:
        """The (G, S, S) inverses of the covariances."""
        return np.linalg.inv(self.covariances)

    @cached_property
    def log_determinants(self) -> Array:
        """The (G,) logarithms of the covariances' determinants."""
        return np.linalg.slogdet(self.covariances)[1]

    def blended(self, weights: Array) -> tuple[Array, Array]:
        """Return the (S,) mean and the (S, S) covariance of the groups together, with (G,) weights that sum to one."""
        mean = weights @ self.means
        deviations: Array = self.means - mean
        return mean, np.tensordot(weights, self.covariances, 1) + (weights * deviations.T) @ deviations

    def log_evidences(self, shape: Array, hessian: Array, gradient: Array) -> Array:
        """Return the (G,) log marginal likelihoods of some data in each group, up to a constant that all share.

        The data cost δᵀHδ + 2gᵀδ for a step δ from the (S,) shape, with the (S, S) Hessian H and the (S,) gradient g.
        By Laplace's approximation, which is exact for such a cost,

            −2 log evidence = the least cost with the group's prior + log det (H + Σ⁻¹) + log det Σ
        """
        deviations = shape - self.means
        prior_gradients = np.einsum("gab,gb->ga", self.precisions, deviations)
        hessians = hessian + self.precisions
        gradients = gradient + prior_gradients
        steps = -np.linalg.solve(hessians, gradients[..., None])[..., 0]
        least_costs = (deviations * prior_gradients + gradients * steps).sum(axis=1)
        return -(least_costs + np.linalg.slogdet(hessians)[1] + self.log_determinants) / 2

    def posterior(self, log_evidences: Array) -> tuple[Array, float]:
        """Return each group's (G,) probability, given their (G,) log evidences, and the mixture's own log evidence."""
        log_joints = np.log(self.shares) + log_evidences
        log_evidence = np.logaddexp.reduce(log_joints)
        return np.exp(log_joints - log_evidence), float(log_evidence)

    def resemblances(self, shape: Array) -> Array:
        """Return each group's (G,) probability, given an (S,) shape that is known only to RESEMBLANCE_SIGMA."""
        hessian = np.eye(len(shape)) / RESEMBLANCE_SIGMA**2
        weights, _ = self.posterior(self.log_evidences(shape, hessian, np.zeros(len(shape))))
        return weights

    def squared_distance(self, shape: Array) -> float:
        """Return how unlikely an (S,) shape is: its squared Mahalanobis distance from the nearest group.

        The blend of the groups that it resembles counts as one more, as calibration may put a shape between them.
        A calibrated shape lies much nearer than one drawn at random, since the prior alone settles whatever the
        markers do not show.
        """
        deviations = shape - self.means
        from_groups = np.einsum("ga,gab,gb->g", deviations, self.precisions, deviations)
        mean, covariance = self.blended(self.resemblances(shape))
        from_blend = (shape - mean) @ np.linalg.solve(covariance, shape - mean)
        return float(min(from_groups.min(), from_blend))


@cache
def load_shape_mixtures() -> dict[str, ShapeMixture]:
    """Return the bundled body's mixture for each sex. The neutral one pools the men and women of each group.

    The file keeps each covariance in two parts: DᵀD, for the few directions D in which the group's size varies, and a
    weighted sum of how men and women of one size differ, which all groups share.
    """
    with np.load(Path(__file__).parents[1] / "assets" / "shape_mixture.npz") as file:
        stored = dict(file)
    neutral_means, male_means, female_means = stored["means"].astype(float)
    size_directions = stored["size_directions"].astype(float)
    individual = np.tensordot(stored["individual_weights"], stored["individual"].astype(float), 1)
    least = LEAST_SIGMA**2 * np.eye(individual.shape[-1])
    male, female = size_directions.swapaxes(2, 3) @ size_directions + individual + least

    half_gaps = male_means - neutral_means
    neutral = (male + female) / 2 + half_gaps[:, :, None] * half_gaps[:, None]
    groups = (tuple(stored["names"].tolist()), stored["is_child"], stored["shares"])
    return {
        "neutral": ShapeMixture(*groups, neutral_means, neutral),
        "male": ShapeMixture(*groups, male_means, male),
        "female": ShapeMixture(*groups, female_means, female),
    }
