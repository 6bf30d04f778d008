"""Keep any blocks from changing abruptly between consecutive frames."""

from collections.abc import Mapping

from torch import Tensor
from torch.nn.functional import pad

from ..blocks import BlockKey, BlockLayout


class TemporalTerm:
    """A quadratic penalty on the first and second differences of the frames' blocks.

    cost = Σₜ Σⱼ vⱼ (dₜⱼ)² + aⱼ (dₜ₊₁ⱼ − dₜⱼ)²,  with dₜ = xₜ₊₁ ⊟ xₜ

    It ties each frame to its neighbours, so it has no `add`: `pcg` applies it through `gradient`. A step δ is taken to
    change dₜ by δₜ₊₁ − δₜ, which for a rotation holds as long as consecutive frames differ little.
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

    def gradient(self, differences: Tensor) -> Tensor:
        """Return half the cost's (F, N) gradient, given the (F − 1, N) differences d.

        The cost is quadratic, so for the differences of a step this is also the Hessian times that step.
        """
        by_second_differences = self.acceleration_weights * differences.diff(dim=0)
        by_differences = self.velocity_weights * differences + _transposed_diff(by_second_differences)
        return _transposed_diff(by_differences)


def _over_all_dofs(layout: BlockLayout, weights: Mapping[BlockKey, Tensor]) -> Tensor:
    columns, joined = layout.joined(weights)
    return pad(joined, (columns.start, layout.dofs - columns.stop))


def _transposed_diff(values: Tensor) -> Tensor:
    """Return Dᵀ values, where D takes the differences of consecutive rows. It has one row more."""
    padded = pad(values, (0, 0, 1, 1))
    return padded[:-1] - padded[1:]
