"""The unknowns of tracking. A step in them is a translation, a turn about world axes, and the joint angles."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

ROOT_DOFS = 6


@dataclass(frozen=True)
class Poses:
    values: Tensor  # (F, 7 + A): the root's position in metres and its quaternion, wxyz, then angles in radians

    @staticmethod
    def joined(parts: Sequence["Poses"]) -> "Poses":
        return Poses(torch.cat([part.values for part in parts]))

    @property
    def translations(self) -> Tensor:
        return self.values[:, :3]

    @property
    def orientations(self) -> Tensor:
        return self.values[:, 3:7]

    @property
    def angles(self) -> Tensor:
        return self.values[:, 7:]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: Tensor | slice) -> "Poses":
        return Poses(self.values[frames])

    def stepped(self, step: Tensor) -> "Poses":
        """`step` is (F, 6 + A)."""
        half = step[:, 3:6].norm(dim=1, keepdim=True) / 2
        turn = torch.cat([half.cos(), step[:, 3:6] * torch.sinc(half / torch.pi) / 2], dim=1)
        orientations = normalize(_product(turn, self.orientations), dim=1)
        return Poses(torch.cat([self.translations + step[:, :3], orientations, self.angles + step[:, 6:]], dim=1))

    def step_from(self, start: "Poses") -> Tensor:
        """(F, 6 + A) the shortest step that takes `start` here."""
        turn = _product(self.orientations, start.orientations * self.values.new_tensor([1, -1, -1, -1]))
        turn = torch.where(turn[:, :1] < 0, -turn, turn)
        half = torch.atan2(turn[:, 1:].norm(dim=1, keepdim=True), turn[:, :1])
        rotvecs = 2 * turn[:, 1:] / torch.sinc(half / torch.pi)
        return torch.cat([self.translations - start.translations, rotvecs, self.angles - start.angles], dim=1)

    def between(self, positions: Tensor, cubic: bool) -> "Poses":
        """The poses at fractional frames, on straight lines or a Catmull-Rom spline; the ends run on straight."""
        if len(self) == 1:
            return Poses(self.values.repeat(len(positions), 1))
        steps = self[1:].step_from(self[:-1])
        before = positions.long().clamp(max=len(self) - 2)
        t = (positions - before).to(steps.dtype)[:, None]
        step = t * steps[before]
        if cubic:
            bends, t = pad(steps.diff(dim=0), (0, 0, 1, 1)), t.clamp(max=1)
            step -= t * (1 - t) * ((1 - t) * bends[before] + t * bends[before + 1]) / 2
        return self[before].stepped(step)


def _product(left: Tensor, right: Tensor) -> Tensor:
    a, u, b, v = left[:, :1], left[:, 1:], right[:, :1], right[:, 1:]
    return torch.cat([a * b - (u * v).sum(dim=1, keepdim=True), a * v + b * u + torch.linalg.cross(u, v)], dim=1)
