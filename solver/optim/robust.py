"""Cauchy's loss, which lets a term shrug off outliers.

    ρ(s; c) = c² log(1 + s / c²)

s is a squared residual, and c the outlier distance, at which a residual's weight is halved. The loss is minimised by
iteratively reweighted least squares: within a step, each squared residual has the constant weight ρ′(s).
"""

from torch import Tensor


def cauchy_loss(squares: Tensor, outlier_distance: float) -> Tensor:
    """Return ρ(s; c)."""
    return outlier_distance**2 * (squares / outlier_distance**2).log1p()


def cauchy_weights(squares: Tensor, outlier_distance: float) -> Tensor:
    """Return ρ′(s; c), the weights that give least squares the gradient of the loss."""
    return 1 / (1 + squares / outlier_distance**2)
