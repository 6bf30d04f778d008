"""The learned smoothness prior, after LEMO: an autoencoder of a marker's velocities, which drops their jitter.

It smooths hard where a marker is still or coasting, and hardly at all across a footfall.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .layers import Block, loaded

FEATURES = 12  # three vectors of motion, and three numbers for the whole track
WIDTH = 40  # channels
DILATIONS = (1, 2, 4, 8, 16, 1, 3)  # frames
RATE_RANGE = (24.0, 250.0)  # Hz that it is trained for
SIGMA_RANGE = (0.0005, 0.025)  # metres of noise along an axis that it is trained for
SIGMA_SHARE = 0.75  # of the noise that it is told of; told all, it also takes out fine motion that it cannot be sure of
CHUNK_FRAMES = 1024  # that are denoised at once, which bounds the memory
CHUNK_MARGIN = 40  # frames that are read on either side of a chunk, which is more than the dilations add up to


class Denoiser(nn.Module):
    """A temporal convolutional network. Its attributes' names are the keys of the stored weights."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(FEATURES, WIDTH), *(Block(WIDTH, dilation) for dilation in DILATIONS))
        self.decode = nn.Linear(WIDTH, 3)
        nn.init.zeros_(self.decode.weight)

    def forward(self, tracks: Tensor, sigmas: Tensor, rates: Tensor) -> Tensor:
        """Denoise (B, T, 3) tracks in metres with Z up, given their (B, 1, 1) noise in metres and rates in Hz."""
        corrections = self.decode(self.encode(_features(tracks, sigmas, rates)))
        return tracks + sigmas * corrections


def _features(tracks: Tensor, sigmas: Tensor, rates: Tensor) -> Tensor:
    """Return the (B, T, FEATURES) inputs.

    The scales bring each to about one, and asinh compresses fast motion. The stored weights were trained with them.
    """
    differences = tracks.diff(dim=1)
    backward = torch.cat([differences[:, :1], differences], dim=1)
    forward = torch.cat([differences, differences[:, -1:]], dim=1)
    central = backward + forward
    second_differences = pad(differences.diff(dim=1), (0, 0, 1, 1))

    velocities = (central * rates).asinh() / 2
    velocities_over_noise = 4 * (central / sigmas / 16).asinh()
    accelerations_over_noise = 4 * (second_differences / sigmas / 10).asinh()
    log_sigmas = (sigmas / 0.004).log()
    log_rates = 2 * (rates / 80).log()
    conditions = torch.cat([log_sigmas, log_rates, torch.ones_like(rates)], dim=2).expand(-1, tracks.shape[1], -1)
    return torch.cat([velocities, velocities_over_noise, accelerations_over_noise, conditions], dim=2)


def denoised(points: Tensor, sigmas: Tensor, rate: float) -> Tensor:
    """Return (F, N, 3) points without their noise, whose (N,) standard deviations are given. Both are in metres."""
    network = _load_denoiser(points.device)
    tracks = points.transpose(0, 1)
    sigmas = (SIGMA_SHARE * sigmas).clamp(*SIGMA_RANGE)[:, None, None]
    rates = torch.full_like(sigmas, rate).clamp(*RATE_RANGE)
    chunks = []
    for first in range(0, len(points), CHUNK_FRAMES):
        lead = min(first, CHUNK_MARGIN)
        with_margins = network(tracks[:, first - lead : first + CHUNK_FRAMES + CHUNK_MARGIN], sigmas, rates)
        chunks.append(with_margins[:, lead : lead + CHUNK_FRAMES])
    return torch.cat(chunks, dim=1).transpose(0, 1)


@cache
def _load_denoiser(device: torch.device) -> Denoiser:
    return loaded(Denoiser(), "denoiser", device)
