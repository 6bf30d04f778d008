"""LEMO's infiller: a network that says where hidden limbs are, how surely, and which soles bear on the floor.

It reads B windows of T frames of the P probes, in lengths of the leg, with the floor at zero. The trunk is known.
For a hidden probe it weighs a few plain guesses, such as that it stays where it was last seen, and adds its own.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, normalize, pad

from .layers import Block, loaded
from .probes import PROBES, SOLES, TRUNK

RATE = 20.0  # Hz
WINDOW = 80  # frames that it is trained on
WIDTH, DILATIONS = 160, (1, 2, 4, 8, 16, 1, 3, 9, 1)
GUESSES, FEATURES = 4, 21
COASTING = 4.0  # frames over which a probe's last speed dies away
DROPOUT = 0.1
FILLED = len(PROBES) - TRUNK


@dataclass(frozen=True)
class Filled:
    points: Tensor  # (B, T, P, 3)
    misses: Tensor  # (B, T, P) the expected distance from the truth
    contacts: Tensor  # (B, T, 4) log odds, for SOLES


class Infiller(nn.Module):
    usual: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(len(PROBES), 3))  # the mean pose
        self.read = nn.Linear(TRUNK * 6 + FILLED * FEATURES + 2, WIDTH)
        self.blocks = nn.Sequential(*(Block(WIDTH, each, DROPOUT) for each in DILATIONS), nn.LayerNorm(WIDTH))
        self.write = nn.Linear(WIDTH, FILLED * (GUESSES + 4) + len(SOLES))
        nn.init.zeros_(self.write.weight)

    def forward(self, points: Tensor, known: Tensor) -> Filled:
        """(B, T, P, 3) points, of which the (B, T, P) known ones are read."""
        with torch.no_grad():
            origins, headings = own_frames(points)
            local = turned(points - origins, headings.conj())
            straight, guesses, times = _guesses(points, local - self.usual, known, origins, headings)
            speeds = 5 * turned(_speeds(turned(straight + self.usual, headings) + origins), headings.conj())
            each = torch.cat([3 * straight, speeds, 3 * guesses.flatten(3), times], dim=3)
            spin = 3 * _speeds(torch.view_as_real(headings)) * torch.view_as_real(headings * 1j)
            whole = torch.cat([spin.sum(dim=3), torch.ones_like(spin[..., 0])], dim=2)
            inputs = torch.cat([each[:, :, :TRUNK, :6].flatten(2), each[:, :, TRUNK:].flatten(2), whole], dim=2)
        outputs = self.write(self.blocks(self.read(inputs.clamp(-6, 6))))
        own = pad(outputs[..., len(SOLES) :].unflatten(2, (FILLED, -1)), (0, 0, TRUNK, 0))
        moved = 0.15 * own[..., :3] + (0.5 * own[..., 4:, None] * guesses).sum(dim=3)
        filled = turned(straight + self.usual + moved, headings) + origins
        return Filled(
            torch.where(known[..., None], points, filled), (own[..., 3] - 3).exp(), outputs[..., : len(SOLES)]
        )


def own_frames(points: Tensor) -> tuple[Tensor, Tensor]:
    """(B, T, 1, 3) on the floor under the hips, and (B, T, 1) complex headings."""
    left = (points[:, :, 0] - points[:, :, 1] + points[:, :, 2] - points[:, :, 3])[..., :2]
    left = normalize(avg_pool1d(left.mT, 5, 1, 2).mT + 1e-6, dim=2).contiguous()
    return pad(points[:, :, :2, :2].mean(dim=2, keepdim=True), (0, 1)), torch.view_as_complex(left)[..., None]


def turned(vectors: Tensor, headings: Tensor) -> Tensor:
    """(..., 3) about Z."""
    x, y, z = vectors.unbind(-1)
    return torch.stack([x * headings.real - y * headings.imag, x * headings.imag + y * headings.real, z], dim=-1)


def _speeds(values: Tensor) -> Tensor:
    return torch.cat([values[:, 1:2] - values[:, :1], values.diff(dim=1)], dim=1)


def _guesses(
    points: Tensor, local: Tensor, known: Tensor, origins: Tensor, headings: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each gap bridged by a straight line in the body's own frame; (B, T, P, GUESSES, 3) departures from that line
    by staying or by coasting at either end; and (B, T, P, 3) whether a probe is hidden, and how near the ends are.
    """
    count = points.shape[1]
    frames = torch.arange(count, device=points.device)[:, None]
    before = torch.where(known, frames, -1).cummax(dim=1).values
    after = torch.where(known, frames, count).flip(1).cummin(dim=1).values.flip(1)

    def at(values: Tensor, when: Tensor) -> Tensor:
        return values.gather(1, when.clamp(0, count - 1)[..., None].expand(-1, -1, -1, values.shape[3]))

    ends = [(before, before >= 0, -1), (after, after < count, 1)]
    waits = [(frames - when).abs().float() for when, _, _ in ends]
    pulls = [exists / (wait + 1e-3) for (_, exists, _), wait in zip(ends, waits)]
    shares = [(pull / (pulls[0] + pulls[1] + 1e-9))[..., None] for pull in pulls]
    straight = shares[0] * at(local, before) + shares[1] * at(local, after)
    usual, guesses, times = turned(points - origins, headings.conj()) - local, [], [~known[..., None]]
    for (when, exists, way), wait, share in zip(ends, waits, shares):
        counts = (exists & ~known)[..., None]
        staying = turned(at(points, when) - origins, headings.conj()) - usual - straight
        speed = (at(local, when) - at(local, when + way)) * at(known[..., None], when + way)
        guesses += [counts * staying / (1 + staying.square().sum(dim=3, keepdim=True)).sqrt()]
        guesses += [counts * speed * share * COASTING * (1 - (-wait[..., None] / COASTING).exp())]
        times += [counts * (-wait[..., None] / 8).exp()]
    return straight, torch.stack(guesses, dim=3), torch.cat(times, dim=3)


def filling_loss(filled: Filled, truth: Tensor, scored: Tensor) -> Tensor:
    """The mean miss of the (B, T, P) scored probes, and of their steps."""
    errors = (filled.points - truth) * scored[..., None]
    misses, skates = ((each.square().sum(dim=3) + 1e-5).sqrt().sum() for each in (errors, errors.diff(dim=1)))
    return (misses + 1.5 * skates) / scored.sum().clamp(min=1)


@cache
def load_infiller(device: torch.device) -> Infiller:
    return loaded(Infiller(), "infiller", device)
