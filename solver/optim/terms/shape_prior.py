"""Keep to shapes that people have: men, women or everyone."""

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
