"""Parameter blocks: the named groups of unknowns that terms address and solvers step."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..runtime.device import constant

BlockKey = str | tuple[str, ...]  # a block's name, or the names of neighbouring blocks that are addressed as one


@dataclass(frozen=True, eq=False)
class ParameterBlock:
    """A vector of unknowns. A subclass puts them on another manifold, by overriding ⊞ and ⊟."""

    name: str
    dofs: int  # the length of a step
    step_limit: float = math.inf  # along each degree of freedom, in the block's unit
    damping: float = 0.0  # Levenberg's λ, per unit²; it keeps the equations regular where no term sees the block

    @property
    def size(self) -> int:
        """The number of values that are stored."""
        return self.dofs

    def stepped(self, values: Tensor, steps: Tensor) -> Tensor:
        """Return values ⊞ steps, for (..., size) values and (..., dofs) steps."""
        return values + steps

    def step_between(self, start: Tensor, end: Tensor) -> Tensor:
        """Return end ⊟ start, the (..., dofs) shortest step from `start` to `end`."""
        return end - start


@dataclass(frozen=True, eq=False)
class RotationBlock(ParameterBlock):
    """A rotation, stored as a unit quaternion q in wxyz order. A step δ is a rotation vector in the world's axes.

    q ⊞ δ = exp(δ) q
    """

    dofs: int = field(default=3, init=False)

    @property
    def size(self) -> int:
        return 4

    def stepped(self, values: Tensor, steps: Tensor) -> Tensor:
        half_angles = steps.norm(dim=-1, keepdim=True) / 2
        rotations = torch.cat([half_angles.cos(), steps * torch.sinc(half_angles / torch.pi) / 2], dim=-1)
        return normalize(_quaternion_product(rotations, values), dim=-1)

    def step_between(self, start: Tensor, end: Tensor) -> Tensor:
        inverse_start = start * constant((1, -1, -1, -1), start)
        rotations = _quaternion_product(end, inverse_start)
        rotations = torch.where(rotations[..., :1] < 0, -rotations, rotations)  # the short way round
        half_angles = torch.atan2(rotations[..., 1:].norm(dim=-1, keepdim=True), rotations[..., :1])
        return 2 * rotations[..., 1:] / torch.sinc(half_angles / torch.pi)


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundedBlock(ParameterBlock):
    """A vector with hard limits, which each step is projected back into."""

    lower: Tensor  # (dofs,)
    upper: Tensor  # (dofs,)

    def stepped(self, values: Tensor, steps: Tensor) -> Tensor:
        return (values + steps).clamp(self.lower, self.upper)


class BlockLayout:
    """Blocks side by side: where each is among the V stored values, and among the N columns of the equations."""

    def __init__(self, blocks: Iterable[ParameterBlock]) -> None:
        self.blocks = tuple(blocks)
        self.size = 0  # V
        self.dofs = 0  # N
        self._entries: dict[str, slice] = {}
        self._columns: dict[str, slice] = {}
        for block in self.blocks:
            if block.name in self._columns:
                raise ValueError(f"Two blocks are named {block.name}.")
            self._entries[block.name] = slice(self.size, self.size + block.size)
            self._columns[block.name] = slice(self.dofs, self.dofs + block.dofs)
            self.size += block.size
            self.dofs += block.dofs

    def entries(self, name: str) -> slice:
        """Return where a block is among the stored values."""
        return self._entries[name]

    def columns(self, key: BlockKey) -> slice:
        """Return where a block, or a run of neighbouring blocks, is in a step, a gradient or a Jacobian."""
        if isinstance(key, str):
            return self._columns[key]
        parts = [self._columns[name] for name in key]
        if any(left.stop != right.start for left, right in pairwise(parts)):
            raise ValueError(f"The blocks {', '.join(key)} are not side by side in that order.")
        return slice(parts[0].start, parts[-1].stop)

    def joined(self, parts: Mapping[BlockKey, Tensor]) -> tuple[slice, Tensor]:
        """Put the (..., dofs) parts of a Jacobian side by side, with zeros for any blocks between them.

        Return the columns that they span, and the Jacobian over those. A single part is not copied.
        """
        placed = [(self.columns(key), part) for key, part in parts.items()]
        if len(placed) == 1:
            return placed[0]
        start = min(columns.start for columns, _ in placed)
        stop = max(columns.stop for columns, _ in placed)
        _, example = placed[0]
        jacobian = example.new_zeros(*example.shape[:-1], stop - start)
        for columns, part in placed:
            jacobian[..., columns.start - start : columns.stop - start] = part
        return slice(start, stop), jacobian

    def damp(self, hessian: Tensor) -> None:
        """Add each block's damping to the diagonal of a (..., N, N) Hessian, in place."""
        diagonal = hessian.diagonal(dim1=-2, dim2=-1)
        for block in self.blocks:
            diagonal[..., self._columns[block.name]] += block.damping

    def limited(self, steps: Tensor) -> Tensor:
        """Return (..., N) steps within each block's limit. Where the equations had no solution, the step is zero."""
        steps = steps.nan_to_num(0, 0, 0)
        for block in self.blocks:
            steps[..., self._columns[block.name]].clamp_(-block.step_limit, block.step_limit)
        return steps


def block_diagonal(blocks: Tensor) -> Tensor:
    """Return the (F, N·R, N·C) Jacobian of N points that each have their own unknowns, from (F, N, R, C) blocks."""
    count, points, rows, columns = blocks.shape
    jacobian = blocks.new_zeros(count, points, rows, points, columns)
    jacobian.diagonal(dim1=1, dim2=3).copy_(blocks.movedim(1, 3))
    return jacobian.view(count, points * rows, points * columns)


def _quaternion_product(left: Tensor, right: Tensor) -> Tensor:
    """Return Hamilton's product of (..., 4) quaternions, wxyz."""
    left_scalar = left[..., :1]
    left_vector = left[..., 1:]
    right_scalar = right[..., :1]
    right_vector = right[..., 1:]
    scalar = left_scalar * right_scalar - (left_vector * right_vector).sum(dim=-1, keepdim=True)
    vector = left_scalar * right_vector + right_scalar * left_vector + torch.linalg.cross(left_vector, right_vector)
    return torch.cat([scalar, vector], dim=-1)
