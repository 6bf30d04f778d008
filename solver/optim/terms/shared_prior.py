"""Keep a shared block near what is expected of it."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ...arrays import Array
from ...runtime.device import constant
from ..normal_equations import FrameState
from ..schur import SchurSystem, SharedModel


@dataclass(frozen=True)
class SharedPriorTerm:
    """A Gaussian prior on the vector x of one shared block.

    cost = (x − μ)ᵀ Σ⁻¹ (x − μ) = ‖W (x − μ)‖²
    """

    block: str
    mean: Array  # (n,) μ
    whitening: Array  # (n, n) W

    @staticmethod
    def around_zero(block: str, size: int, sigma: float) -> "SharedPriorTerm":
        """Return the prior of independent values that have the same standard deviation."""
        return SharedPriorTerm(block, np.zeros(size), np.eye(size) / sigma)

    def add(self, system: SchurSystem, model: SharedModel, state: FrameState) -> None:
        system.add_shared_residuals(self.residuals(model), {self.block: constant(self.whitening, model.shared.values)})

    def residuals(self, model: SharedModel) -> Tensor:
        values = model.shared.block(self.block)
        return constant(self.whitening, values) @ (values - constant(self.mean, values))


def whitening_of(covariance: Array) -> Array:
    """Return the lower triangular W for which WᵀW is the inverse of an (n, n) covariance."""
    return np.linalg.inv(np.linalg.cholesky(covariance))
