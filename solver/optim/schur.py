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

import torch
from torch import Tensor

from ..arrays import Array
from .block_values import BlockValues
from .blocks import BlockKey, BlockLayout
from .normal_equations import FrameEquations, FrameState, FrameTerm, Values, linearise

FixedBlocks = Mapping[str, bool | Array]  # by a shared block's name: whether it is held fixed, or a (dofs,) mask


@dataclass(frozen=True)
class ReducedSystem:
    """The equations of the G shared unknowns once the frames' are eliminated, and how the frames then follow."""

    hessian: Tensor  # (G, G) the Schur complement
    gradient: Tensor  # (G,)
    frame_steps: Tensor  # (F, N) −A⁻¹a, each frame's step if the shared unknowns stay
    frame_responses: Tensor  # (F, N, G) −A⁻¹B, what a shared step adds to it

    def marginal(self, columns: slice) -> tuple[Array, Array]:
        """Return the Hessian and the gradient of some shared unknowns, with the other shared ones eliminated too."""
        is_other = torch.ones_like(self.gradient, dtype=torch.bool)
        is_other[columns] = False
        both = torch.cat([self.hessian[:, columns], self.gradient[:, None]], dim=1)
        solved = torch.linalg.solve(self.hessian[is_other][:, is_other], both[is_other])
        marginal = (both[columns] - self.hessian[columns][:, is_other] @ solved).cpu().numpy()
        return marginal[:, :-1], marginal[:, -1]

    def with_cost(self, columns: slice, hessian: Array, gradient: Array) -> "ReducedSystem":
        """Return the system with a quadratic cost on some shared unknowns added."""
        added = replace(self, hessian=self.hessian.clone(), gradient=self.gradient.clone())
        added.hessian[columns, columns] += self.hessian.new_tensor(hessian)
        added.gradient[columns] += self.gradient.new_tensor(gradient)
        return added


class SchurSystem:
    """The normal equations of F frames with N degrees of freedom each, and of the G shared ones in `layout`."""

    def __init__(self, frames: FrameEquations, layout: BlockLayout, frame_weight: float) -> None:
        self.frames = frames  # A and a
        self.layout = layout
        self._frame_weight = frame_weight  # w
        self._coupling = frames.gradient.new_zeros(*frames.gradient.shape, layout.dofs)  # B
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
        self._coupling[:, frame_columns, shared_columns].baddbmm_(frame_jacobian.mT, shared_jacobian)
        self._add(shared_columns, residuals.flatten(), shared_jacobian.flatten(0, 1), self._frame_weight)

    def add_shared_residuals(self, residuals: Array, by_shared: Mapping[BlockKey, Array]) -> None:
        """Add (R,) weighted residuals that belong to no frame, with (R, dofs) Jacobians by the shared blocks."""
        tensor = self._gradient.new_tensor
        columns, jacobian = self.layout.joined({key: tensor(part) for key, part in by_shared.items()})
        self._add(columns, tensor(residuals), jacobian, 1)

    def _add(self, columns: slice, residuals: Tensor, jacobian: Tensor, weight: float) -> None:
        self._hessian[columns, columns].addmm_(jacobian.T, jacobian, alpha=weight)
        self._gradient[columns] += weight * residuals @ jacobian

    def reduced(self) -> ReducedSystem:
        # With a as one more column of B, one solve and one product give both sides of the reduced system.
        right_sides = torch.cat([self._coupling, self.frames.gradient[..., None]], dim=2)
        solved = torch.cholesky_solve(right_sides, torch.linalg.cholesky_ex(self.frames.hessian).L)
        eliminated = self._frame_weight * self._coupling.flatten(0, 1).T @ solved.flatten(0, 1)
        return ReducedSystem(
            hessian=self._hessian - eliminated[:, :-1],
            gradient=self._gradient - eliminated[:, -1],
            frame_steps=-solved[..., -1],
            frame_responses=-solved[..., :-1],
        )

    def steps(self, fixed: FixedBlocks | None = None) -> tuple[Tensor, Tensor]:
        """Return the (G,) shared step, which is zero for what is `fixed`, and the frames' (F, N) steps."""
        return self.steps_of(self.reduced(), fixed)

    def steps_of(self, reduced: ReducedSystem, fixed: FixedBlocks | None = None) -> tuple[Tensor, Tensor]:
        """Return `steps` for this system's reduced one, to which a prior may have been added."""
        free = torch.ones_like(self._gradient, dtype=torch.bool)
        for name, is_fixed in (fixed or {}).items():
            free[self.layout.columns(name)] = ~torch.as_tensor(is_fixed, device=free.device)
        shared_step = torch.zeros_like(self._gradient)
        shared_step[free] = -torch.linalg.solve(reduced.hessian[free][:, free], reduced.gradient[free])
        shared_step = self.layout.limited(shared_step)
        frame_steps = reduced.frame_responses @ shared_step + reduced.frame_steps
        return shared_step, self.frames.layout.limited(frame_steps)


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
