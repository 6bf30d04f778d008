"""What the networks over time have in common."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, pad

from ..body.model import ASSETS

Network = TypeVar("Network", bound=nn.Module)


class Block(nn.Module):
    """A dilated convolution over (B, T, width) values, added to them."""

    def __init__(self, width: int, dilation: int, dropped: float = 0) -> None:
        super().__init__()
        self.dilation, self.dropped, self.norm = dilation, dropped, nn.LayerNorm(width)
        self.mix, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, values: Tensor) -> Tensor:
        own, reach = self.norm(values), self.dilation
        padded = pad(own, (0, 0, reach, reach))
        near = torch.cat([padded[:, : -2 * reach], own, padded[:, 2 * reach :]], dim=2)
        return values + dropout(self.out(gelu(self.mix(near))), self.dropped, self.training)


def loaded(network: Network, name: str, device: torch.device) -> Network:
    with np.load(ASSETS / f"{name}.npz") as stored:
        network.load_state_dict({key: torch.from_numpy(stored[key]).float() for key in stored})
    return network.to(device).eval().requires_grad_(False)
