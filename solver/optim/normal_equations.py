"""The least-squares core: terms add to the normal equations of each frame's step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..runtime.windows import by_window
from .kinematics import Bones, SkinPoints
from .poses import Poses

DAMPING = 1.0  # per radian² or metre²: keeps a freedom that nothing observes from making the equations singular
LONGEST_TURN = 0.7  # radians; a longer step has left the range where the linearisation holds


@dataclass
class FrameEquations:
    """For each of F frames with N freedoms, cost(step) ≈ cost + 2 gradient·step + step·hessian·step."""

    hessian: Tensor  # (F, N, N)
    gradient: Tensor  # (F, N)
    cost: Tensor  # (F,)

    @property
    def diagonal(self) -> Tensor:
        return self.hessian.diagonal(dim1=1, dim2=2)

    def add_rows(self, jacobian: Tensor, residuals: Tensor) -> None:
        """(F, N, R) derivatives of (F, R) weighted residuals."""
        self.hessian.baddbmm_(jacobian, jacobian.mT)
        self.gradient += (residuals[:, None] @ jacobian.mT)[:, 0]

    def add_points(self, points: SkinPoints, bones: Bones, scales: Tensor, residuals: Tensor) -> None:
        """(F, N, 3) misses of points, already multiplied by their (F, N) scales."""
        for half in points.pose_jacobian_halves(bones, scales):
            cells = (half.dofs[:, None] * self.hessian.shape[1] + half.dofs).flatten().expand(len(scales), -1)
            self.hessian.flatten(1).scatter_add_(1, cells, (half.jacobian @ half.jacobian.mT).flatten(1))
            pulls = residuals.flatten(1)[:, None, half.rows] @ half.jacobian.mT
            self.gradient.index_add_(1, half.dofs, pulls[:, 0])

    def independent_steps(self) -> Tensor:
        """(F, N) the best step for each frame alone."""
        factor = torch.linalg.cholesky_ex(self.hessian).L
        return bounded(-torch.cholesky_solve(self.gradient[..., None], factor)[..., 0])


class FrameTerm(Protocol):
    def add(self, equations: FrameEquations, bones: Bones, frames: Tensor) -> None:
        """`frames` (F,) are the numbers, in the term's own data, of the frames that `bones` holds."""


def linearise(terms: Sequence[FrameTerm], bones: Bones, frames: Tensor) -> FrameEquations:
    count, freedoms = bones.poses.values.shape[0], bones.poses.values.shape[1] - 1
    zeros = bones.transforms.new_zeros
    equations = FrameEquations(zeros(count, freedoms, freedoms), zeros(count, freedoms), zeros(count))
    equations.diagonal.fill_(DAMPING)
    for term in terms:
        term.add(equations, bones, frames)
    return equations


def descend(terms: Sequence[FrameTerm], points: SkinPoints, poses: Poses, frames: Tensor) -> tuple[Poses, Tensor]:
    """One Gauss-Newton step of every frame on its own, and the (F,) costs before it."""

    def step(window: slice) -> tuple[Tensor, Tensor]:
        equations = linearise(terms, points.pose(poses[window]), frames[window])
        return equations.independent_steps(), equations.cost

    steps, costs = map(torch.cat, zip(*by_window(step, len(poses), frames.device)))
    return poses.stepped(steps), costs


def bounded(steps: Tensor) -> Tensor:
    steps = steps.nan_to_num(0, 0, 0)
    return torch.cat([steps[:, :3], steps[:, 3:].clamp(-LONGEST_TURN, LONGEST_TURN)], dim=1)


def cauchy(squares: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The robust cost of squared residuals, and the weights that give least squares the same gradient."""
    relative = squares / scale**2
    return scale**2 * relative.log1p(), 1 / (1 + relative)
