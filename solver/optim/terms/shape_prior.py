"""Keep to shapes that people have: men, women or everyone."""

import numpy as np

from ...arrays import Array
from ...body.model import SEXES, BodyModel
from ..body_estimate import SHAPE
from .shared_prior import SharedPriorTerm, whitening_of


class ShapePriorTerm(SharedPriorTerm):
    """The shape prior: a Gaussian for one of SEXES.

    cost = (β − μ)ᵀ Σ⁻¹ (β − μ)
    """

    def __init__(self, body: BodyModel, sex: str) -> None:
        mean = body.shape_means[SEXES.index(sex)].astype(float)
        covariance = body.shape_covariances[SEXES.index(sex)].astype(float)
        super().__init__(SHAPE, mean, whitening_of(covariance))


def likeliest_shape(body: BodyModel, sex: str, height: float) -> Array:
    """Return the shape prior's mean, conditioned on the height in metres, which is nearly linear in the shape."""
    prior = ShapePriorTerm(body, sex)
    height_slopes = body.height_slopes(body.template)
    covariance_with_height = np.linalg.solve(prior.whitening.T @ prior.whitening, height_slopes)
    height_variance = covariance_with_height @ height_slopes
    return prior.mean + covariance_with_height * (height - body.height(prior.mean)) / height_variance
