"""The shape should be one that people have, and the markers choose whose: men's, women's or everyone's."""

import numpy as np
import torch

from ...arrays import Array
from ...body.model import SEXES, BodyModel
from ..schur import Estimate, SchurSystem

# The log odds at which a sex is chosen. The model's own errors make them overconfident, and a woman's chest on a short
# man is the mistake that shows most.
MALE_EVIDENCE = 4.0
FEMALE_EVIDENCE = -8.0


class ShapePriorTerm:
    """The shape prior: a Gaussian for one of SEXES.

    cost = (β − μ)ᵀ Σ⁻¹ (β − μ)
    """

    def __init__(self, body: BodyModel, sex: str) -> None:
        self.mean = body.shape_means[SEXES.index(sex)].astype(float)
        self.whitening = np.linalg.inv(np.linalg.cholesky(body.shape_covariances[SEXES.index(sex)].astype(float)))

    def add(self, equations: SchurSystem, estimate: Estimate) -> None:
        equations.add_rows(self.whitening, self.whitening @ (estimate.shape - self.mean))


def male_evidence(equations: SchurSystem, estimate: Estimate) -> float:
    """Return the log of the odds for a man. `equations` holds every term but a shape prior.

    By Laplace's approximation, −2 log evidence = the least cost + log det H + log det Σ, up to a shared constant. H is
    the Hessian with that prior added, and Σ the prior's covariance.
    """
    hessian, gradient, _ = (part.cpu() for part in equations.reduced())

    def cost(sex: str) -> float:
        prior = ShapePriorTerm(estimate.skeleton.body, sex)
        rows = torch.from_numpy(np.pad(prior.whitening, ((0, 0), (0, estimate.size - len(prior.mean)))))
        residuals: Array = prior.whitening @ (estimate.shape - prior.mean)
        whole = hessian + rows.T @ rows
        slope = gradient + torch.from_numpy(residuals) @ rows
        least = residuals @ residuals - float(slope @ torch.linalg.solve(whole, slope))
        return least + float(whole.logdet()) - 2 * np.log(prior.whitening.diagonal()).sum()

    return (cost("female") - cost("male")) / 2


def likely_sex(evidence: float) -> str:
    if evidence > MALE_EVIDENCE:
        return "male"
    return "female" if evidence < FEMALE_EVIDENCE else "neutral"
