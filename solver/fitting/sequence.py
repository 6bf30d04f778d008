"""One Gauss-Newton step of consecutive frames that smoothness ties together."""

import torch
from torch import Tensor

from .equations import FrameEquations, bounded
from .poses import Poses
from .terms.smoothness import Smoothness

ITERATIONS = 10


def smooth_steps(equations: FrameEquations, smoothness: Smoothness, poses: Poses, pinned: int, group: int) -> Tensor:
    """(F, N) steps that leave the first `pinned` frames alone.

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
    inverses = torch.cholesky_inverse(factors)
    padded = inverses.new_zeros(len(inverses) * group, freedoms)

    def precondition(residual: Tensor) -> Tensor:
        padded[pinned:count] = residual[pinned:]
        scaled = (padded.view(-1, group, freedoms) @ inverses).view(-1, freedoms)[:count]
        scaled[:pinned] = 0
        return scaled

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
