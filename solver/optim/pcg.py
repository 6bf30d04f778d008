"""One Gauss-Newton step of consecutive frames that smoothness ties together."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..runtime.windows import by_window
from .kinematics import SkinPoints
from .normal_equations import FrameEquations, FrameTerm, bounded, linearise
from .poses import Poses
from .terms.smoothness import SmoothnessTerm

ITERATIONS = 10
MARGIN, FADE = 16, 8  # frames beyond its ends that a window also solves, and over how many of those it fades out


def refine(
    terms: Sequence[FrameTerm], smoothness: SmoothnessTerm, points: SkinPoints, poses: Poses, frames: Tensor, group: int
) -> None:
    """Improve `poses` by one step, in place."""

    def step(window: slice) -> tuple[slice, Tensor]:
        first, end = max(0, window.start - MARGIN), min(len(poses), window.stop + MARGIN)
        own, numbers = poses[first:end], torch.arange(first, end, device=frames.device)[:, None] + 0.5
        steps = smooth_steps(linearise(terms, points.pose(own), frames[first:end]), smoothness, own, group)
        for edge, inwards in ((window.start, 1), (window.stop, -1)):
            if 0 < edge < len(poses):
                steps *= (0.5 + inwards * (numbers - edge) / (2 * FADE)).clamp(0, 1)
        return slice(first, end), steps

    whole = poses.values.new_zeros(len(poses), points.skeleton.dofs)
    for window, steps in by_window(step, len(poses), frames.device):
        whole[window] += steps
    poses.values[:] = poses.stepped(whole).values


def smooth_steps(equations: FrameEquations, smoothness: SmoothnessTerm, poses: Poses, group: int) -> Tensor:
    """(F, N) steps.

    The banded system is solved by conjugate gradients, which run over all frames at once where a factorisation would
    go frame by frame. Each `group` of frames is preconditioned by the inverse of its mean diagonal block.
    """
    if len(poses) < 2:
        return equations.independent_steps()
    count, freedoms = equations.gradient.shape
    whole = count - count % group
    blocks = [equations.hessian[:whole].view(-1, group, freedoms, freedoms).mean(dim=1)]
    blocks += [equations.hessian[whole:].mean(dim=0, keepdim=True)] * (whole < count)
    factors = torch.linalg.cholesky_ex(torch.cat(blocks) + smoothness.diagonal.diag()).L
    inverses = torch.cholesky_inverse(factors).mT  # the same, but stored by rows
    padded = inverses.new_zeros(len(inverses) * group, freedoms)

    def precondition(residual: Tensor) -> Tensor:
        padded[:count] = residual
        return (padded.view(-1, group, freedoms) @ inverses).view(-1, freedoms)[:count]

    residual = -equations.gradient - smoothness.gradient(poses[1:].step_from(poses[:-1]))
    steps, direction = torch.zeros_like(residual), precondition(residual)
    size = (residual * direction).sum()
    for _ in range(ITERATIONS):
        change = (direction[:, None] @ equations.hessian)[:, 0] + smoothness.gradient(direction.diff(dim=0))
        length = size / (direction * change).sum().clamp(min=1e-20)
        steps += length * direction
        residual -= length * change
        scaled = precondition(residual)
        size, previous = (residual * scaled).sum(), size
        direction = scaled + size / previous.clamp(min=1e-20) * direction
    return bounded(steps)
