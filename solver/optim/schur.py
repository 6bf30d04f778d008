"""Gauss-Newton for frames that share unknowns, as in bundle adjustment.

With a step δ_f in each frame's blocks and a step δ in the shared ones, the normal equations are

    A_f δ_f + B_f δ = −a_f          for each frame f
    w Σ B_fᵀ δ_f + C δ = −c

The first line gives each δ_f from δ. Putting that into the second leaves the Schur complement, a system in δ alone:

    (C − w Σ B_fᵀ A_f⁻¹ B_f) δ = −(c − w Σ B_fᵀ A_f⁻¹ a_f)

The weight w multiplies all that comes from frames, also within C and c. It is below one because the frames' errors are
far from independent, and would otherwise outvote the priors on the shared unknowns.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..arrays import Array
from ..runtime.device import constant_indices
from .block_values import BlockValues
from .blocks import BlockKey, BlockLayout, block_diagonal
from .normal_equations import FrameEquations, FrameState, FrameTerm, Values, inverse_cholesky_factors, linearise

FixedBlocks = Mapping[str, bool | Array]  # by a shared block's name: whether it is held fixed, or a (dofs,) mask
KeyedJacobian = tuple[BlockKey, Tensor]  # a Jacobian, after the blocks that it is by


@dataclass(frozen=True)
class ReducedSystem:
    """The equations of the G shared unknowns once the frames' are eliminated, and how the frames then follow."""

    hessian: Tensor  # (G, G) the Schur complement
    gradient: Tensor  # (G,)
    inverse_factors: Tensor  # (F, N, N) L⁻¹, with A = L Lᵀ
    whitened: Tensor  # (F, N, G + 1) L⁻¹ [B a]

    def marginal(self, columns: slice) -> tuple[Tensor, Tensor]:
        """Return the Hessian and the gradient of some shared unknowns, with the other shared ones eliminated too."""
        count = columns.stop - columns.start
        hessian = self.hessian.roll((-columns.start, -columns.start), dims=(0, 1))  # which puts them first
        both = torch.cat([hessian[:, :count], self.gradient.roll(-columns.start)[:, None]], dim=1)
        solved = torch.linalg.solve_ex(hessian[count:, count:], both[count:]).result
        marginal = both[:count] - hessian[:count, count:] @ solved
        return marginal[:, :-1], marginal[:, -1]

    def with_cost(self, columns: slice, hessian: Tensor, gradient: Tensor) -> "ReducedSystem":
        """Return the system with a quadratic cost on some shared unknowns added."""
        added = replace(self, hessian=self.hessian.clone(), gradient=self.gradient.clone())
        added.hessian[columns, columns].add_(hessian)
        added.gradient[columns].add_(gradient)
        return added

    def frame_steps(self, shared_step: Tensor) -> Tensor:
        """Return the frames' (F, N) steps −A⁻¹ (B δ + a), for a (G,) shared step δ."""
        right_sides = pad(shared_step, (0, 1), value=1).expand(len(self.whitened), 1, -1) @ self.whitened.mT
        return -(right_sides @ self.inverse_factors)[:, 0]


class SchurSystem:
    """The normal equations of F frames with N degrees of freedom each, and of the G shared ones in `layout`."""

    def __init__(self, frames: FrameEquations, layout: BlockLayout, frame_weight: float) -> None:
        self.frames = frames  # A and a
        self.layout = layout
        self._frame_weight = frame_weight  # w
        # Each frame's B, with a last column for a. It is stored by columns, which keeps each shared block together.
        count, dofs = frames.gradient.shape
        self._coupling = frames.gradient.new_zeros(count, layout.dofs + 1, dofs).mT
        self._hessian = frames.gradient.new_zeros(layout.dofs, layout.dofs)  # C
        self._gradient = frames.gradient.new_zeros(layout.dofs)  # c
        layout.damp(self._hessian)

    def add_frame_residuals(
        self, residuals: Tensor, by_frame: Mapping[BlockKey, Tensor], by_shared: Mapping[BlockKey, Tensor]
    ) -> None:
        """Add (F, R) weighted residuals, with (F, R, dofs) Jacobians by the frames' blocks and by the shared ones."""
        frame_columns, frame_jacobian = self.frames.layout.joined(by_frame)
        shared_columns, shared_jacobian = self.layout.joined(by_shared)
        self.frames.add_residuals(residuals, by_frame)
        self._coupling[:, frame_columns, shared_columns].mT.add_(shared_jacobian.mT @ frame_jacobian)
        self._add(shared_columns, residuals.flatten(), shared_jacobian.flatten(0, 1), self._frame_weight)

    def add_point_residuals(
        self, residuals: Tensor, by_frame: KeyedJacobian, by_shared: KeyedJacobian, by_own: KeyedJacobian
    ) -> None:
        """Add the (F, P, 3) weighted residuals of P points, each of which also has three shared unknowns of its own.

        The Jacobians are (F, P, 3, dofs), but `by_own` is (F, P, 3, 3): it leaves out the zeros by other points' own.
        """
        frame_key, frame_jacobian = by_frame
        shared_key, shared_jacobian = by_shared
        own_key, own_jacobian = by_own
        self.add_frame_residuals(
            residuals.flatten(1), {frame_key: frame_jacobian.flatten(1, 2)}, {shared_key: shared_jacobian.flatten(1, 2)}
        )
        shared = self.layout.columns(shared_key)
        own = self.layout.columns(own_key)
        transposed = own_jacobian.mT
        with_frames = (transposed @ frame_jacobian).flatten(1, 2)
        self._coupling[:, self.frames.layout.columns(frame_key), own].mT.add_(with_frames)

        weighted = self._frame_weight * transposed
        with_shared = (weighted @ shared_jacobian).sum(dim=0).flatten(0, 1)
        self._hessian[own, shared].add_(with_shared)
        self._hessian[shared, own].add_(with_shared.T)
        self._hessian[own, own].add_(block_diagonal((weighted @ own_jacobian).sum(dim=0, keepdim=True))[0])
        self._gradient[own].add_((weighted @ residuals[..., None]).sum(dim=0).flatten())

    def add_shared_residuals(self, residuals: Tensor, by_shared: Mapping[BlockKey, Tensor]) -> None:
        """Add (R,) weighted residuals that belong to no frame, with (R, dofs) Jacobians by the shared blocks."""
        columns, jacobian = self.layout.joined(by_shared)
        self._add(columns, residuals, jacobian, 1)

    def _add(self, columns: slice, residuals: Tensor, jacobian: Tensor, weight: float) -> None:
        self._hessian[columns, columns].addmm_(jacobian.T, jacobian, alpha=weight)
        self._gradient[columns].addmv_(jacobian.T, residuals, alpha=weight)

    def reduced(self) -> ReducedSystem:
        # With a as one more column of B, one solve and one product give both sides of the reduced system.
        self._coupling[..., -1] = self.frames.gradient
        inverse_factors = inverse_cholesky_factors(self.frames.hessian)
        whitened = (self._coupling.mT @ inverse_factors.mT).mT
        stacked = whitened.permute(2, 0, 1).flatten(1)
        eliminated = self._frame_weight * (stacked[:-1] @ stacked.T)  # w Σ (L⁻¹B)ᵀ L⁻¹ [B a]
        return ReducedSystem(
            self._hessian - eliminated[:, :-1], self._gradient - eliminated[:, -1], inverse_factors, whitened
        )

    def steps(self, fixed: FixedBlocks | None = None) -> tuple[Tensor, Tensor]:
        """Return the (G,) shared step, which is zero for what is `fixed`, and the frames' (F, N) steps."""
        return self.steps_of(self.reduced(), fixed)

    def steps_of(self, reduced: ReducedSystem, fixed: FixedBlocks | None = None) -> tuple[Tensor, Tensor]:
        """Return `steps` for this system's reduced one, to which a prior may have been added."""
        is_fixed = np.zeros(self.layout.dofs, bool)
        for name, mask in (fixed or {}).items():
            is_fixed[self.layout.columns(name)] = mask
        free = constant_indices(np.flatnonzero(~is_fixed), self._gradient)
        free_step = torch.linalg.solve_ex(reduced.hessian[free][:, free], -reduced.gradient[free]).result
        shared_step = self.layout.limited(torch.zeros_like(self._gradient).index_copy_(0, free, free_step))
        return shared_step, self.frames.layout.limited(reduced.frame_steps(shared_step))


@dataclass(frozen=True, eq=False)
class SharedModel(ABC):
    """A model that also has unknowns which all frames share, such as a body's shape or a lens's focal length.

    A step makes a new model, so a subclass may cache whatever follows from `shared`.
    """

    shared: BlockValues

    @abstractmethod
    def pose(self, poses: Any, /) -> FrameState:
        """Return the state that the terms read, for the `BlockValues` of the frames' blocks."""

    def stepped(self, step: Tensor) -> Self:
        return replace(self, shared=self.shared.stepped(step))


Model = TypeVar("Model", bound=SharedModel)
Model_contra = TypeVar("Model_contra", bound=SharedModel, contravariant=True)


class SharedTerm(Protocol[Model_contra]):
    """A part of the cost that depends on shared blocks, and perhaps on the frames' too."""

    def add(self, system: SchurSystem, model: Model_contra, state: Any, /) -> None:
        """Add the term, linearised at the model's shared values and at the `state` that it was posed in."""


def linearise_jointly(
    frame_terms: Sequence[FrameTerm],
    shared_terms: Sequence[SharedTerm[Model]],
    model: Model,
    poses: BlockValues,
    independent_frames: float,
) -> SchurSystem:
    """Return the equations in which all frames together count as at most `independent_frames` against the priors."""
    state = model.pose(poses)
    frames = torch.arange(len(poses), device=poses.values.device)
    frame_weight = min(1, independent_frames / len(poses))
    system = SchurSystem(linearise(frame_terms, state, frames), model.shared.layout, frame_weight)
    for term in shared_terms:
        term.add(system, model, state)
    return system


def descend_jointly(
    frame_terms: Sequence[FrameTerm],
    shared_terms: Sequence[SharedTerm[Model]],
    model: Model,
    poses: Values,
    independent_frames: float,
    fixed: FixedBlocks | None = None,
) -> tuple[Model, Values]:
    """Take one Gauss-Newton step in the shared blocks and in every frame's. Return the new model and poses."""
    system = linearise_jointly(frame_terms, shared_terms, model, poses, independent_frames)
    shared_step, frame_steps = system.steps(fixed)
    return model.stepped(shared_step), poses.stepped(frame_steps)
