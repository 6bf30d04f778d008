"""The prior on a body's shape in calibration: one sex's `ShapeMixture`, on the device."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from .forward_kinematics import Skeleton


class ShapePrior:
    """A mixture of G Gaussians over S coefficients. `ShapeMixture` has the equations."""

    def __init__(self, skeleton: Skeleton, sex: str) -> None:
        mixture = skeleton.body.shape_mixtures[sex]
        self._means = skeleton.tensor(mixture.means)
        self._covariances = skeleton.tensor(mixture.covariances)
        self._precisions = skeleton.tensor(mixture.precisions)
        self._log_factors = skeleton.tensor(np.log(mixture.shares) - mixture.log_determinants / 2)

    def log_joints(self, shape: Tensor, hessian: Tensor, gradient: Tensor) -> Tensor:
        """Return the (G,) logarithms of each group's share times its evidence, up to a constant that all sexes share.

        The data cost δᵀHδ + 2gᵀδ for a step δ from the (S,) shape, with the (S, S) Hessian H and the (S,) gradient g.
        """
        deviations = shape - self._means
        prior_gradients = (deviations[:, None] @ self._precisions)[:, 0]
        factors = torch.linalg.cholesky_ex(hessian + self._precisions).L
        whitened = torch.linalg.solve_triangular(factors, (gradient + prior_gradients)[..., None], upper=False)[..., 0]
        least_costs = (deviations * prior_gradients - whitened.square()).sum(dim=1)
        return self._log_factors - least_costs / 2 - factors.diagonal(dim1=1, dim2=2).log().sum(dim=1)

    def blended_cost(self, shape: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (S, S) Hessian and (S,) gradient at a shape, of the groups blended by (G,) weights."""
        mean = weights @ self._means
        deviations = self._means - mean
        covariance = torch.tensordot(weights, self._covariances, 1) + (weights * deviations.T) @ deviations
        precision = torch.linalg.inv_ex(covariance).inverse
        return precision, precision @ (shape - mean)


@lru_cache(maxsize=6)
def shape_prior_of(skeleton: Skeleton, sex: str) -> ShapePrior:
    return ShapePrior(skeleton, sex)
