"""What the temporal convolutional networks have in common."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, pad, silu

from ..body.model import ASSETS

Network = TypeVar("Network", bound=nn.Module)


class Block(nn.Module):
    """A residual block over (B, T, width) values: y = x + out(gelu(conv(norm(x)))).

    The convolution has three taps, `dilation` frames apart. It is a linear layer, `mix`, over the taps side by side.
    The layers' names are the keys of the stored weights.
    """

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, width)
        self.out = nn.Linear(width, width)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.out(gelu(self.mix(_taps(self.norm(values), self.dilation))))


class GatedBlock(nn.Module):
    """A `Block` with gated units (Shazeer 2020): y = x + out(silu(a) · b), where (a, b) = conv(norm(x)).

    The products let it rotate and weigh its inputs, which a plain block can only approximate.
    """

    def __init__(self, width: int, gates: int, dilation: int, dropout_rate: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.dropout_rate = dropout_rate
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, 2 * gates)
        self.out = nn.Linear(gates, width)

    def forward(self, values: Tensor) -> Tensor:
        gates, gated = self.mix(_taps(self.norm(values), self.dilation)).chunk(2, dim=2)
        units = silu(gates) * gated
        if self.training:  # a unit is dropped for its whole window, since neighbouring frames would stand in for it
            units = units * dropout(torch.ones_like(units[:, :1]), self.dropout_rate)
        return values + self.out(units)


def _taps(present: Tensor, dilation: int) -> Tensor:
    """Return (B, T, width) values beside those `dilation` frames before and after, with zeros past the ends."""
    padded = pad(present, (0, 0, dilation, dilation))
    past = padded[:, : -2 * dilation]
    future = padded[:, 2 * dilation :]
    return torch.cat([past, present, future], dim=2)


def loaded(network: Network, name: str, device: torch.device) -> Network:
    """Return the network with the bundled weights of that name, on the device and ready for inference."""
    with np.load(ASSETS / f"{name}.npz") as stored:
        network.load_state_dict({key: torch.from_numpy(stored[key]).float() for key in stored})
    return network.to(device).eval().requires_grad_(False)
