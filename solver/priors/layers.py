"""What the temporal convolutional networks have in common."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, pad

from ..body.model import ASSETS

Network = TypeVar("Network", bound=nn.Module)


class Block(nn.Module):
    """A residual block over (B, T, width) values: y = x + out(gelu(conv(norm(x)))).

    The convolution has three taps, `dilation` frames apart. It is a linear layer, `mix`, over the taps side by side.
    The layers' names are the keys of the stored weights.
    """

    def __init__(self, width: int, dilation: int, dropout_rate: float = 0) -> None:
        super().__init__()
        self.dilation = dilation
        self.dropout_rate = dropout_rate
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, width)
        self.out = nn.Linear(width, width)

    def forward(self, values: Tensor) -> Tensor:
        present = self.norm(values)
        padded = pad(present, (0, 0, self.dilation, self.dilation))
        past = padded[:, : -2 * self.dilation]
        future = padded[:, 2 * self.dilation :]
        update = self.out(gelu(self.mix(torch.cat([past, present, future], dim=2))))
        return values + dropout(update, self.dropout_rate, self.training)


def loaded(network: Network, name: str, device: torch.device) -> Network:
    """Return the network with the bundled weights of that name, on the device and ready for inference."""
    with np.load(ASSETS / f"{name}.npz") as stored:
        network.load_state_dict({key: torch.from_numpy(stored[key]).float() for key in stored})
    return network.to(device).eval().requires_grad_(False)
