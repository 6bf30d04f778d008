"""Self-attention over one frame's points, which says where on the skin each one is.

It sees only distances and angles, so no heading, up axis or way of lying is special to it. Beside its features each
point carries a few vectors that turn with the cloud; their cross products tell left from right.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

from ..arrays import Array
from ..body.model import ASSETS

WIDTH, LAYERS, HEADS, VECTORS = 96, 6, 6, 16
KEYS, VALUES = 12, 13  # features of a head; with its geometry, each comes to 16
NEIGHBOURS = 8
LENGTH = 0.3  # metres in the network's unit
DIRECTIONS = 5  # that each point predicts: to its performer's chest, and four more that only guide the training


class AttentionBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attend = nn.Linear(WIDTH, HEADS * (2 * KEYS + VALUES + 1))
        self.aim = nn.Linear(VECTORS, 2 * HEADS, bias=False)
        self.mix = nn.Linear(VECTORS + HEADS, 3 * VECTORS, bias=False)
        self.gather = nn.Linear(HEADS * (VALUES + 1) + 2 * VECTORS, WIDTH)
        self.expand, self.shrink = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH + 2 * VECTORS)
        self.focus = nn.Parameter(torch.linspace(math.log(0.1), math.log(8), HEADS)[:, None])
        self.aim.weight.data *= 0.3

    def forward(self, features: Tensor, vectors: Tensor, places: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """For the M points of all frames: features (M, W), vectors (3, M, V) and places (M, 4), the last minus |x|²."""
        queries, keys, values = (
            h.unflatten(0, (frames, -1)).transpose(1, 2) for h in self.ask(features, vectors, places)
        )
        heard = scaled_dot_product_attention(queries, keys, values, scale=1.0)
        return self.update(features, vectors, places, heard.transpose(1, 2).flatten(0, 1))

    def ask(self, features: Tensor, vectors: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        parts = self.attend(self.attention_norm(features)).split([HEADS * n for n in (KEYS, KEYS, VALUES, 1)], 1)
        queries, keys, values, focus = (part.unflatten(1, (HEADS, -1)) for part in parts)
        aims = self.aim(vectors).permute(1, 2, 0) + places[:, None, :3]
        focus = (self.focus + 3 * torch.tanh(focus / 3)).exp()
        # The added terms make the score fall with the squared distance from the place that a point looks at.
        return (
            torch.cat([queries / math.sqrt(KEYS), 2 * focus * aims[:, :HEADS], focus], dim=2),
            torch.cat([keys, places[:, None].expand(-1, HEADS, -1)], dim=2),
            torch.cat([values, aims[:, HEADS:]], dim=2),
        )

    def update(self, features: Tensor, vectors: Tensor, places: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        offsets = torch.stack([heard[..., VALUES + axis] - places[:, axis, None] for axis in range(3)])
        mixed = self.mix(torch.cat([vectors, offsets], dim=2))
        a, b, c = (mixed * (0.1 + 0.5 * _dot(mixed, mixed)).rsqrt()).chunk(3, dim=2)
        crossed = torch.stack([b[y] * c[z] - b[z] * c[y] for y, z in ((1, 2), (2, 0), (0, 1))])
        shapes = [_dot(mixed[..., :VECTORS], b), _dot(a, crossed), (_dot(offsets, offsets) + 0.01).sqrt()]
        features = features + self.gather(torch.cat([*shapes, heard[..., :VALUES].flatten(1)], dim=1))
        change, straight, turned = self.shrink(silu(self.expand(self.feed_norm(features)))).split(
            [WIDTH, VECTORS, VECTORS], dim=1
        )
        return features + change, vectors + straight.tanh() * mixed[..., :VECTORS] + 0.5 * turned.tanh() * crossed


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]


class LabelerNetwork(nn.Module):
    def __init__(self, patches: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(NEIGHBOURS, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.start = nn.Linear(NEIGHBOURS, VECTORS, bias=False)
        self.blocks = nn.ModuleList(AttentionBlock() for _ in range(LAYERS))
        self.classify = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, patches + 1))
        self.point = nn.Linear(VECTORS, DIRECTIONS, bias=False)

    def forward(self, places: Tensor, seen: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, P + 1) scores for the patches and for being a ghost, and (B, N, D, 3) directions."""
        neighbours = neighbours.flatten(1, 2)
        distances = (_dot(neighbours, neighbours) + 1e-4).sqrt()
        features, vectors = self.embed(2 * distances.log() + 1), self.start(neighbours / (1 + distances))
        squares = torch.where(seen, (places * places).sum(dim=2), 1e5)
        places = torch.cat([places, -squares[..., None]], dim=2).flatten(0, 1)
        for block in self.blocks:
            features, vectors = block(features, vectors, places, len(seen))
        directions = self.point(vectors).permute(1, 2, 0)
        return self.classify(features).unflatten(0, seen.shape), directions.unflatten(0, seen.shape)


def network_inputs(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From (B, N, 3) metres, NaN where unseen: places, the (B, N) mask, and (3, B, N, K) ways to the nearest points."""
    if points.shape[1] <= NEIGHBOURS:
        raise ValueError(f"pad the points to more than {NEIGHBOURS}")
    seen = points[..., 0].isfinite()
    places = ((points - points.nanmedian(dim=1, keepdim=True).values) / LENGTH).nan_to_num()
    apart = torch.cdist(places, places).masked_fill(~seen[:, None], 1e3)
    nearest = apart.topk(NEIGHBOURS + 1, largest=False).indices[..., 1:]
    neighbours = places[torch.arange(len(places))[:, None, None], nearest] - places[:, :, None]
    return places, seen, neighbours.permute(3, 0, 1, 2).contiguous()


@dataclass(frozen=True, eq=False)
class Labeler:
    network: LabelerNetwork
    patches: Array  # (P, 3) metres on the neutral body at rest
    shares: Array  # (P,) of the markers in training that were on each


@cache
def load_labeler(device: torch.device) -> Labeler:
    with np.load(ASSETS / "labeler.npz") as file:
        stored = dict(file)
    patches, shares = stored.pop("patches"), stored.pop("shares")
    network = LabelerNetwork(len(patches))
    network.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
    return Labeler(network.to(device).eval(), patches, shares)
