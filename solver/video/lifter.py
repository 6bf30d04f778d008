"""The lifter: a residual network over time, from L keypoints in a picture to how they stand in space.

It works in a view that is turned to look straight at the person, with X right, Y down and Z ahead. So it serves any
lens, and any place in the picture.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, softplus

from ..priors.layers import Block, loaded
from .keypoints import LIFTED, SOLES

RATE = 30.0
WIDTH, DILATIONS = 192, (1, 2, 4, 8, 1, 2)
HEIGHT = 1.7  # metres: everyone is lifted as if they were so tall


@dataclass(frozen=True)
class Lifted:
    """In the camera's axes."""

    points: Tensor  # (B, T, L, 3) metres from between the hips
    spreads: Tensor  # (B, T, L) metres by which each is likely to miss
    ups: Tensor  # (B, T, 3)
    contacts: Tensor  # (B, T, 4) log odds that each of SOLES is planted


class Lifter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(5 * LIFTED + 3, WIDTH)
        self.blocks = nn.Sequential(*(Block(WIDTH, each) for each in DILATIONS), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, 4 * LIFTED + 3 + len(SOLES))

    def forward(self, rays: Tensor, seen: Tensor) -> Lifted:
        """(B, T, L, 3) unit directions from the camera, and (B, T, L) whether each is seen."""
        shown = seen[..., None].to(rays.dtype)
        rays, counts = rays.nan_to_num() * shown, shown.sum(dim=2, keepdim=True).clamp(min=1)
        ahead = normalize(rays.sum(dim=2) + rays.new_tensor([0, 0, 1e-6]), dim=2)
        right = normalize(torch.linalg.cross(rays.new_tensor([0, 1, 0]).expand_as(ahead), ahead), dim=2)
        view = torch.stack([right, torch.linalg.cross(ahead, right), ahead], dim=3)
        flat = rays @ view[..., :2]
        sizes = (flat.square().sum(dim=(2, 3), keepdim=True) / counts).sqrt().clamp(min=0.005)
        moves = pad(rays.diff(dim=1) * shown[:, 1:] * shown[:, :-1], (0, 0, 0, 0, 1, 0)) @ view[..., :2]
        points = torch.cat([flat / sizes, (8 * moves / sizes).asinh(), shown], dim=3).flatten(2)
        found = self.head(self.blocks(self.embed(torch.cat([points, 4 * sizes[:, :, 0], ahead[..., :2]], dim=2))))
        places, spreads, ups, contacts = found.split([3 * LIFTED, LIFTED, 3, len(SOLES)], dim=2)
        places = 0.3 * places.unflatten(2, (LIFTED, 3)) @ view.mT
        return Lifted(
            places, 0.01 + 0.06 * softplus(spreads), normalize((view @ ups[..., None])[..., 0], dim=2), contacts
        )


@cache
def load_lifter(device: torch.device) -> Lifter:
    return loaded(Lifter(), "lifter", device)
