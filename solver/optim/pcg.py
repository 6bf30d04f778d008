"""Gauss-Newton for consecutive frames that a temporal term ties together.

The frames' own Hessians H lie along the diagonal of one banded system, and the temporal term's Hessian T couples each
frame to the two before it and the two after it:

    (H + T) δ = −gradient

Preconditioned conjugate gradients (PCG) work on all frames at once, where a factorisation would go frame by frame.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..runtime.windows import by_window
from .block_values import BlockValues
from .normal_equations import FrameEquations, FrameModel, FrameTerm, State, Values, linearise
from .terms.temporal import TemporalTerm

ITERATIONS = 10  # of PCG; a fixed count needs no test of convergence, and the next Gauss-Newton step takes up the rest
MARGIN = 16  # frames beyond its ends that a window also solves, since a step is poor where the neighbours are missing
FADE = 8  # frames on each side of the seam between two windows, over which their steps are cross-faded
TINY = 1e-20  # the least divisor, for a system that is solved already


def refine(
    terms: Sequence[FrameTerm[State]],
    smoothness: TemporalTerm,
    model: FrameModel[Values, State],
    poses: Values,
    frames: Tensor,
    group: int,
) -> None:
    """Improve `poses` in place by one Gauss-Newton step. Each `group` of frames shares a preconditioner.

    A long take is solved in overlapping windows.
    """
    count = len(poses)

    def solve(window: slice) -> tuple[slice, Tensor]:
        widened = slice(max(0, window.start - MARGIN), min(count, window.stop + MARGIN))
        equations = linearise(terms, model.pose(poses[widened]), frames[widened])
        steps = smooth_steps(equations, smoothness, poses[widened], group)
        times = torch.arange(widened.start, widened.stop, device=frames.device)[:, None] + 0.5
        if window.start > 0:
            steps *= _fade(times - window.start)
        if window.stop < count:
            steps *= _fade(window.stop - times)
        return widened, steps

    all_steps = poses.values.new_zeros(count, poses.layout.dofs)
    for widened, steps in by_window(solve, count, frames.device):
        all_steps[widened] += steps
    poses.values[:] = poses.stepped(all_steps).values


def smooth_steps(equations: FrameEquations, smoothness: TemporalTerm, poses: BlockValues, group: int) -> Tensor:
    """Return the (F, N) steps that solve the banded system."""
    if len(poses) < 2:
        return equations.independent_steps()

    def multiply(steps: Tensor) -> Tensor:
        return (steps[:, None] @ equations.hessian)[:, 0] + smoothness.gradient(steps.diff(dim=0))

    precondition = _block_jacobi(equations.hessian, smoothness.diagonal, group)
    right_side = -equations.gradient - smoothness.gradient(poses[1:].step_from(poses[:-1]))
    return equations.layout.limited(_conjugate_gradients(multiply, precondition, right_side))


def _fade(frames_inside: Tensor) -> Tensor:
    """Return a window's share of the step, that many frames inside a seam. Its neighbour has the rest."""
    return (0.5 + frames_inside / (2 * FADE)).clamp(0, 1)


def _block_jacobi(hessians: Tensor, temporal_diagonal: Tensor, group: int) -> Callable[[Tensor], Tensor]:
    """Return the preconditioner, which multiplies each `group` of frames by the inverse of its mean diagonal block."""
    count, dofs, _ = hessians.shape
    in_full_groups = count - count % group
    means = hessians[:in_full_groups].view(-1, group, dofs, dofs).mean(dim=1)
    if in_full_groups < count:
        means = torch.cat([means, hessians[in_full_groups:].mean(dim=0, keepdim=True)])
    factors = torch.linalg.cholesky_ex(means + temporal_diagonal.diag()).L
    inverses = torch.cholesky_inverse(factors).mT  # symmetric, so this is the same matrix, but stored by rows
    padded = inverses.new_zeros(len(inverses) * group, dofs)

    def precondition(residual: Tensor) -> Tensor:
        padded[:count] = residual
        return (padded.view(-1, group, dofs) @ inverses).view(-1, dofs)[:count]

    return precondition


def _conjugate_gradients(
    multiply: Callable[[Tensor], Tensor], precondition: Callable[[Tensor], Tensor], right_side: Tensor
) -> Tensor:
    """Return the x for which multiply(x) is nearly `right_side`, starting from zero."""
    solution = torch.zeros_like(right_side)
    residual = right_side.clone()
    direction = precondition(residual)
    residual_size = (residual * direction).sum()
    for _ in range(ITERATIONS):
        product = multiply(direction)
        step_length = residual_size / (direction * product).sum().clamp(min=TINY)
        solution += step_length * direction
        residual -= step_length * product
        preconditioned = precondition(residual)
        previous_size = residual_size
        residual_size = (residual * preconditioned).sum()
        direction = preconditioned + residual_size / previous_size.clamp(min=TINY) * direction
    return solution
