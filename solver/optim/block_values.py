"""The values of parameter blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from .blocks import BlockLayout, ParameterBlock


@dataclass(frozen=True, eq=False)
class BlockValues:
    """The values of a layout's blocks, with V stored values and N degrees of freedom. Indexing selects frames."""

    values: Tensor  # (F, V) if each frame has its own, or (V,) if all frames share them
    layout: BlockLayout

    @staticmethod
    def of_vectors(vectors: Mapping[str, Tensor]) -> "BlockValues":
        """Return shared values that have a plain block for each tensor, which is flattened."""
        layout = BlockLayout(ParameterBlock(name, vector.numel()) for name, vector in vectors.items())
        return BlockValues(torch.cat([vector.flatten() for vector in vectors.values()]), layout)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the frames of all parts, one part after the other."""
        return replace(parts[0], values=torch.cat([part.values for part in parts]))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: Tensor | slice) -> Self:
        return replace(self, values=self.values[frames])

    def block(self, name: str) -> Tensor:
        """Return a (..., size) view of one block's values."""
        return self.values[..., self.layout.entries(name)]

    def stepped(self, steps: Tensor) -> Self:
        """Return self ⊞ steps, for (..., N) steps."""
        parts = [
            block.stepped(self.block(block.name), steps[..., self.layout.columns(block.name)])
            for block in self.layout.blocks
        ]
        return replace(self, values=torch.cat(parts, dim=-1))

    def step_from(self, start: "BlockValues") -> Tensor:
        """Return self ⊟ start, the (..., N) shortest steps that take `start` here."""
        parts = [block.step_between(start.block(block.name), self.block(block.name)) for block in self.layout.blocks]
        return torch.cat(parts, dim=-1)

    def between(self, positions: Tensor, cubic: bool) -> Self:
        """Interpolate at (P,) fractional frames, linearly or by a Catmull-Rom spline. Past the end it runs straight."""
        if len(self) == 1:
            return replace(self, values=self.values.repeat(len(positions), 1))
        differences = self[1:].step_from(self[:-1])
        before = positions.long().clamp(max=len(self) - 2)
        t = (positions - before).to(differences.dtype)[:, None]
        steps = t * differences[before]
        if cubic:
            second_differences = pad(differences.diff(dim=0), (0, 0, 1, 1))
            t = t.clamp(max=1)
            curvatures = (1 - t) * second_differences[before] + t * second_differences[before + 1]
            steps -= t * (1 - t) * curvatures / 2
        return self[before].stepped(steps)
