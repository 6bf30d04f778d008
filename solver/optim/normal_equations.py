"""Gauss-Newton for frames that are independent of each other.

With weighted residuals r and their Jacobian J, each frame's step δ solves the normal equations

    (JᵀJ + λ) δ = −Jᵀr

where λ is the blocks' damping. JᵀJ is called the Hessian and Jᵀr the gradient, though each is half of the cost's.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ..runtime.lockstep import MergeOffer, merged
from ..runtime.windows import by_window
from .block_values import BlockValues
from .blocks import BlockKey, BlockLayout
from .merged_problems import DESCENT_RANK, Problem, can_merge, merged_problem


class FrameEquations:
    """The normal equations of F frames that have N degrees of freedom each.

    cost(δ) ≈ cost + 2 gradient·δ + δ·hessian·δ
    """

    def __init__(self, poses: BlockValues) -> None:
        self.layout: BlockLayout = poses.layout
        self.hessian = poses.values.new_zeros(len(poses), self.layout.dofs, self.layout.dofs)
        self.gradient = poses.values.new_zeros(len(poses), self.layout.dofs)
        self.cost = poses.values.new_zeros(len(poses))
        self.layout.damp(self.hessian)

    def __getitem__(self, frames: slice) -> "FrameEquations":
        """Return a view of some frames' equations."""
        view = copy.copy(self)
        view.hessian = self.hessian[frames]
        view.gradient = self.gradient[frames]
        view.cost = self.cost[frames]
        return view

    @property
    def diagonal(self) -> Tensor:
        """An (F, N) view of the Hessians' diagonals."""
        return self.hessian.diagonal(dim1=1, dim2=2)

    def add_residuals(
        self, residuals: Tensor, jacobians: Mapping[BlockKey, Tensor], cost: Tensor | None = None
    ) -> None:
        """Add (F, R) weighted residuals, with an (F, R, dofs) Jacobian for each block that they depend on.

        Their (F,) cost is the sum of their squares, unless a robust term gives its own.
        """
        columns, jacobian = self.layout.joined(jacobians)
        self.hessian[:, columns, columns].baddbmm_(jacobian.mT, jacobian)
        self.gradient[:, columns] += (residuals[:, None] @ jacobian)[:, 0]
        self.cost += residuals.square().sum(dim=1) if cost is None else cost

    def add_hessians(self, key: BlockKey, weights: Tensor, hessians: Tensor) -> None:
        """Add K constant (K, dofs, dofs) Hessians of one block, mixed in each frame by (F, K) weights."""
        columns = self.layout.columns(key)
        # Padded to the whole matrix, they are added by one product in place.
        padded = hessians.new_zeros(len(hessians), self.layout.dofs, self.layout.dofs)
        padded[:, columns, columns] = hessians
        self.hessian.flatten(1).addmm_(weights, padded.flatten(1))

    def independent_steps(self) -> Tensor:
        """Return the (F, N) step that is best for each frame alone."""
        factors = torch.linalg.cholesky_ex(self.hessian).L
        return self.layout.limited(-torch.cholesky_solve(self.gradient[..., None], factors)[..., 0])


def inverse_cholesky_factors(hessians: Tensor) -> Tensor:
    """Return L⁻¹ for (..., N, N) Hessians L Lᵀ, whose inverses are L⁻ᵀ L⁻¹.

    torch's `cholesky_inverse` would wait for a GPU, to check for errors.
    """
    identity = torch.eye(hessians.shape[-1], dtype=hessians.dtype, device=hessians.device)
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(hessians).L, identity, upper=False, left=False)


class FrameState(Protocol):
    """What a model works out once for all terms, such as a skeleton's posed bones."""

    @property
    def poses(self) -> BlockValues:
        """The values of the frames' blocks that it was worked out from."""


Values = TypeVar("Values", bound=BlockValues)
Values_contra = TypeVar("Values_contra", bound=BlockValues, contravariant=True)
State = TypeVar("State", bound=FrameState)
State_co = TypeVar("State_co", bound=FrameState, covariant=True)
State_contra = TypeVar("State_contra", bound=FrameState, contravariant=True)


class FrameModel(Protocol[Values_contra, State_co]):
    """Anything that the frames' blocks pose: a body, a hand, a prop or a camera."""

    def pose(self, poses: Values_contra, /) -> State_co: ...


class FrameTerm(Protocol[State_contra]):
    """A part of the cost that depends on each frame's own blocks alone."""

    def add(self, equations: FrameEquations, state: State_contra, frames: Tensor, /) -> None:
        """Add the term, linearised at `state`.

        `frames` (F,) are the state's frames, as the caller counts them. Tracking counts the take's frames from zero,
        so a term that keeps data for only every nth of them must divide.
        """


def linearise(terms: Sequence[FrameTerm[State]], state: State, frames: Tensor) -> FrameEquations:
    equations = FrameEquations(state.poses)
    for term in terms:
        term.add(equations, state, frames)
    return equations


def descend(
    terms: Sequence[FrameTerm[State]], model: FrameModel[Values, State], poses: Values, frames: Tensor
) -> tuple[Values, Tensor]:
    """Take one Gauss-Newton step in every frame on its own. Return the new poses, and the (F,) costs before it."""
    if can_merge(model):
        problem = Problem(terms, model, poses, frames)
        if result := merged(MergeOffer(_descend_merged, problem, problem.merge_key, DESCENT_RANK, len(poses))):
            return result

    def solve(window: slice) -> tuple[Tensor, Tensor]:
        equations = linearise(terms, model.pose(poses[window]), frames[window])
        return equations.independent_steps(), equations.cost

    steps, costs = zip(*by_window(solve, len(poses), frames.device))
    return poses.stepped(torch.cat(steps)), torch.cat(costs)


def _descend_merged(problems: Sequence[Problem]) -> list[tuple[Any, Tensor]]:
    """Return what `descend` does for each of several takes, by one step. Each take is one segment."""
    counts = [len(problem.poses) for problem in problems]
    length = max(counts)
    rows = torch.arange(length, device=problems[0].frames.device)[None]
    whole = merged_problem(problems, [rows.clamp(max=count - 1) for count in counts])
    equations = linearise(whole.terms, whole.model.pose(whole.poses), whole.frames)
    poses = whole.poses.stepped(equations.independent_steps())
    own_rows = [slice(number * length, number * length + count) for number, count in enumerate(counts)]
    return [(poses[own], equations.cost[own]) for own in own_rows]
