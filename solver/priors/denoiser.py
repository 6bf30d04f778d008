"""The learned smoothness prior: an autoencoder of a marker's velocities, whose code holds motion and drops jitter.

It smooths hard where a marker is still or coasting, and hardly at all across a footfall.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .layers import Block, loaded

WIDTH, DILATIONS = 40, (1, 2, 4, 8, 16, 1, 3)
RATES, NOISES = (24.0, 250.0), (0.0005, 0.025)  # Hz and metres that it is trained for
CAUTION = 0.75  # told the whole noise, it also takes out fine motion that it cannot be sure of
BATCH, MARGIN = 1024, 40  # frames at once, and those that it reads on either side


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(12, WIDTH), *(Block(WIDTH, each) for each in DILATIONS))
        self.decode = nn.Linear(WIDTH, 3)
        nn.init.zeros_(self.decode.weight)

    def forward(self, tracks: Tensor, noises: Tensor, rates: Tensor) -> Tensor:
        """(B, T, 3) metres with Z up, each with its (B, 1, 1) noise along an axis and its frames a second."""
        steps = tracks.diff(dim=1)
        speeds = torch.cat([steps[:, :1], steps], dim=1) + torch.cat([steps, steps[:, -1:]], dim=1)
        bends = pad(steps.diff(dim=1), (0, 0, 1, 1)) / noises
        motion = [(speeds * rates).asinh() / 2, 4 * (speeds / noises / 16).asinh(), 4 * (bends / 10).asinh()]
        given = [(noises / 0.004).log(), 2 * (rates / 80).log(), torch.ones_like(rates)]
        inputs = torch.cat([*motion, *(each.expand(-1, tracks.shape[1], 1) for each in given)], dim=2)
        return tracks + noises * self.decode(self.encode(inputs))


def denoised(points: Tensor, noises: Tensor, rate: float) -> Tensor:
    """(F, N, 3) metres without their (N,) noise."""
    network, tracks, parts = _load(points.device), points.transpose(0, 1), []
    noises = (CAUTION * noises).clamp(*NOISES)[:, None, None]
    for first in range(0, len(points), BATCH):
        start = max(0, first - MARGIN)
        part = network(tracks[:, start : first + BATCH + MARGIN], noises, torch.full_like(noises, rate).clamp(*RATES))
        parts.append(part[:, first - start :][:, :BATCH])
    return torch.cat(parts, dim=1).transpose(0, 1)


@cache
def _load(device: torch.device) -> Denoiser:
    return loaded(Denoiser(), "denoiser", device)
