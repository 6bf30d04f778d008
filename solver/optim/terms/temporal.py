"""Keep any blocks from changing abruptly between consecutive frames."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..blocks import BlockKey, BlockLayout


class TemporalTerm:
    """A quadratic penalty on the first and second differences of the frames' blocks.

    cost = Σₜ Σⱼ vⱼ (dₜⱼ)² + aⱼ (dₜ₊₁ⱼ − dₜⱼ)²,  with dₜ = xₜ₊₁ ⊟ xₜ

    It ties each frame to its neighbours, so it has no `add`: `pcg` applies it through `add_temporal_gradient`. A step δ
    is taken to change dₜ by δₜ₊₁ − δₜ, which for a rotation holds as long as consecutive frames differ little.
    """

    def __init__(
        self,
        layout: BlockLayout,
        velocity_weights: Mapping[BlockKey, Tensor],
        acceleration_weights: Mapping[BlockKey, Tensor],
    ) -> None:
        """Take the (dofs,) weights v and a of one block or more each. Other blocks have none."""
        self.velocity_weights = _over_all_dofs(layout, velocity_weights)
        self.acceleration_weights = _over_all_dofs(layout, acceleration_weights)
        self.diagonal = 6 * self.acceleration_weights + 2 * self.velocity_weights  # of the Hessian, away from the ends

    @staticmethod
    def stacked(terms: Sequence["TemporalTerm"]) -> "TemporalTerm":
        """Return the term of S segments that each have their own, with (S, 1, N) weights."""
        stacked = copy.copy(terms[0])
        stacked.velocity_weights = torch.stack([term.velocity_weights for term in terms])[:, None]
        stacked.acceleration_weights = torch.stack([term.acceleration_weights for term in terms])[:, None]
        stacked.diagonal = torch.stack([term.diagonal for term in terms])[:, None]
        return stacked


def add_temporal_gradient(
    total: Tensor, differences: Tensor, velocity_weights: Tensor, acceleration_weights: Tensor
) -> None:
    """Add half the gradient of `TemporalTerm`'s cost to a (..., F, N) total, in place.

    The cost is quadratic, so for the (..., F − 1, N) differences of a step this is also the Hessian times that step.
    """
    by_differences = velocity_weights * differences
    _add_transposed_diff(by_differences, acceleration_weights * differences.diff(dim=-2))
    _add_transposed_diff(total, by_differences)


def _add_transposed_diff(total: Tensor, values: Tensor) -> None:
    """Add Dᵀ values to a total that has one row more. D takes the differences of consecutive rows."""
    total[..., 1:, :].add_(values)
    total[..., :-1, :].sub_(values)


def _over_all_dofs(layout: BlockLayout, weights: Mapping[BlockKey, Tensor]) -> Tensor:
    columns, joined = layout.joined(weights)
    return pad(joined, (columns.start, layout.dofs - columns.stop))
