"""A transformer over one frame's points, which says where on the skin each one is.

It sees only distances and angles, so no heading, up axis or way of lying is special to it. Each point carries scalar
features, which are invariant to rotation, and a few vectors, which are equivariant: they rotate with the cloud. The
vectors' cross products change sign in a mirror, and so tell left from right.

A point may come with a hint: the skin that the words of its label name. One hint also helps to place the other points.

The names of the modules' attributes are the keys of the stored weights. A change to any number here needs new ones.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, scaled_dot_product_attention, silu

from ...arrays import Array
from ...body.model import ASSETS

WIDTH = 96  # scalar features of a point, W
VECTORS = 16  # vector features of a point, V
LAYERS = 6
HEADS = 6  # of attention, H
KEY_FEATURES = 12  # of a head's queries and keys; with 4 more for geometry they come to 16
VALUE_FEATURES = 13  # of a head's values; with a position they come to 16 too
NEIGHBOURS = 8  # the nearest points, from which a point's first features are made
UNIT_LENGTH = 0.3  # metres in the network's unit
DIRECTIONS = 5  # that each point predicts: to its performer's chest, and four more that only guide the training
HINT_ODDS = 50.0  # by which a hint raises the patches that fit it best; it is finite, since words can mislead

INITIAL_FOCUS = (0.1, 8.0)  # per squared unit, in the first head and the last: from the whole body to the neighbours
FOCUS_RANGE = 3  # by how much a point may change the logarithm of a head's focus, either way
INITIAL_AIM_SCALE = 0.3  # of torch's usual weights, so that a point starts by looking near itself
PADDING_DISTANCE = 1e3  # units; it keeps padding from being a neighbour
PADDING_SQUARE = 1e5  # squared units; it keeps attention off the padding


class Hints(NamedTuple):
    """What the labels of (B, N) points say of them."""

    likelihoods: Tensor  # (K, P) from 0 to 1 on each patch, for each of K hints; a row of zeros says nothing
    rows: Tensor  # (B, N) each point's hint


class AttentionBlock(nn.Module):
    """Self-attention that favours the points near a place of each point's choosing, and then a feed-forward layer.

    logit(i, j) = qᵢ·kⱼ / √d − fᵢ ‖xⱼ − aᵢ‖²

    In each head, point i aims at the place aᵢ with the focus fᵢ > 0, and xⱼ is the position of point j.
    """

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.feed_norm = nn.LayerNorm(WIDTH)
        self.attend = nn.Linear(WIDTH, HEADS * (2 * KEY_FEATURES + VALUE_FEATURES + 1))  # queries, keys, values, focus
        self.aim = nn.Linear(VECTORS, 2 * HEADS, bias=False)  # for each head, a place to look at and one to pass on
        self.mix = nn.Linear(VECTORS + HEADS, 3 * VECTORS, bias=False)  # three new sets of vectors
        self.gather = nn.Linear(HEADS * (VALUE_FEATURES + 1) + 2 * VECTORS, WIDTH)  # the output projection
        self.expand = nn.Linear(WIDTH, 2 * WIDTH)  # the feed-forward layer's first half
        self.shrink = nn.Linear(2 * WIDTH, WIDTH + 2 * VECTORS)  # and its second, with two gates for each vector
        widest, narrowest = INITIAL_FOCUS
        self.focus = nn.Parameter(torch.linspace(math.log(widest), math.log(narrowest), HEADS)[:, None])
        self.aim.weight.data *= INITIAL_AIM_SCALE

    def forward(self, features: Tensor, vectors: Tensor, positions: Tensor, frame_count: int) -> tuple[Tensor, Tensor]:
        """Return new (M, W) features and (3, M, V) vectors for the M points of all frames.

        `positions` is (M, 4): x, and then −‖x‖². Vectors have their coordinates first, so that a linear layer mixes
        them as wholes.
        """

        def by_frame_and_head(values: Tensor) -> Tensor:
            return values.unflatten(0, (frame_count, -1)).transpose(1, 2)

        queries, keys, values = map(by_frame_and_head, self.attention_inputs(features, vectors, positions))
        attended = scaled_dot_product_attention(queries, keys, values, scale=1.0)
        return self.update(features, vectors, positions, attended.transpose(1, 2).flatten(0, 1))

    def attention_inputs(self, features: Tensor, vectors: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the (M, H, 16) queries, keys and values.

        −f ‖x − a‖² is (2 f a, f)·(x, −‖x‖²) plus a constant that the softmax ignores. So the distance becomes four
        more features of the queries and keys, and torch's fused attention can be used.
        """
        sizes = [HEADS * size for size in (KEY_FEATURES, KEY_FEATURES, VALUE_FEATURES, 1)]
        projections = self.attend(self.attention_norm(features)).split(sizes, 1)
        queries, keys, values, focus_change = (part.unflatten(1, (HEADS, -1)) for part in projections)
        aims = self.aim(vectors).permute(1, 2, 0) + positions[:, None, :3]
        looked_at = aims[:, :HEADS]
        passed_on = aims[:, HEADS:]
        focus = (self.focus + FOCUS_RANGE * torch.tanh(focus_change / FOCUS_RANGE)).exp()
        return (
            torch.cat([queries / math.sqrt(KEY_FEATURES), 2 * focus * looked_at, focus], dim=2),
            torch.cat([keys, positions[:, None].expand(-1, HEADS, -1)], dim=2),
            torch.cat([values, passed_on], dim=2),
        )

    def update(self, features: Tensor, vectors: Tensor, positions: Tensor, attended: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features and vectors with residual updates from the (M, H, 16) output of the attention."""
        attended_features = attended[..., :VALUE_FEATURES].flatten(1)
        offsets = torch.stack([attended[..., VALUE_FEATURES + axis] - positions[:, axis, None] for axis in range(3)])
        mixed = self.mix(torch.cat([vectors, offsets], dim=2))
        unbounded_a = mixed[..., :VECTORS]
        a, b, c = _soft_normalised(mixed).chunk(3, dim=2)
        crossed = _cross(b, c)

        # Only what a rotation leaves unchanged may enter the scalar features.
        dot_products = _dot(unbounded_a, b)
        triple_products = _dot(a, crossed)
        offset_lengths = _soft_lengths(offsets, 0.01)
        invariants = torch.cat([dot_products, triple_products, offset_lengths, attended_features], dim=1)
        features = features + self.gather(invariants)

        fed_forward = self.shrink(silu(self.expand(self.feed_norm(features))))
        feature_change, mixed_gates, crossed_gates = fed_forward.split([WIDTH, VECTORS, VECTORS], dim=1)
        vectors = vectors + mixed_gates.tanh() * unbounded_a + 0.5 * crossed_gates.tanh() * crossed
        return features + feature_change, vectors


class LabelerNetwork(nn.Module):
    def __init__(self, patch_count: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(NEIGHBOURS, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))  # first features
        self.start = nn.Linear(NEIGHBOURS, VECTORS, bias=False)  # first vectors
        self.hint = nn.Linear(patch_count, WIDTH, bias=False)  # what a hint adds to the first features
        self.blocks = nn.ModuleList(AttentionBlock() for _ in range(LAYERS))
        self.classify = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, patch_count + 1))
        self.point = nn.Linear(VECTORS, DIRECTIONS, bias=False)

    def forward(
        self, positions: Tensor, seen: Tensor, neighbour_offsets: Tensor, hints: Hints | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return (B, N, P + 1) logits for the patches and for being a ghost, and (B, N, DIRECTIONS, 3) directions.

        The first three arguments are those that `network_inputs` returns.
        """
        neighbour_offsets = neighbour_offsets.flatten(1, 2)
        distances = _soft_lengths(neighbour_offsets, 1e-4)
        features = self.embed(2 * distances.log() + 1)
        if hints:
            features = features + self.hint(normalize(hints.likelihoods))[hints.rows.flatten()]
        vectors = self.start(neighbour_offsets / (1 + distances))
        squares = torch.where(seen, (positions * positions).sum(dim=2), PADDING_SQUARE)
        positions = torch.cat([positions, -squares[..., None]], dim=2).flatten(0, 1)
        for block in self.blocks:
            features, vectors = block(features, vectors, positions, len(seen))
        logits = self.classify(features)
        if hints:  # Bayes' rule; a ghost's logit is the last, and stays
            logits = logits + pad((HINT_ODDS * hints.likelihoods).log1p(), (0, 1))[hints.rows.flatten()]
        directions = self.point(vectors).permute(1, 2, 0)
        return logits.unflatten(0, seen.shape), directions.unflatten(0, seen.shape)


def network_inputs(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the network's inputs for (B, N, 3) points in metres, which are NaN where unseen.

    They are the (B, N, 3) positions about each frame's median, the (B, N) mask of the seen points, and the
    (3, B, N, NEIGHBOURS) offsets from each point to its nearest ones. Lengths are in the network's unit.
    """
    if points.shape[1] <= NEIGHBOURS:
        raise ValueError(f"pad the points to more than {NEIGHBOURS}")
    seen = points[..., 0].isfinite()
    centres = points.nanmedian(dim=1, keepdim=True).values
    positions = ((points - centres) / UNIT_LENGTH).nan_to_num()
    distances = torch.cdist(positions, positions).masked_fill(~seen[:, None], PADDING_DISTANCE)
    nearest = distances.topk(NEIGHBOURS + 1, largest=False).indices[..., 1:]  # the first is the point itself
    frames = torch.arange(len(positions))[:, None, None]
    neighbour_offsets = positions[frames, nearest] - positions[:, :, None]
    return positions, seen, neighbour_offsets.permute(3, 0, 1, 2).contiguous()


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """The trained network, with the patches of skin that are its classes."""

    network: LabelerNetwork
    patches: Array  # (P, 3) their centres, in metres on the neutral body at rest
    patch_priors: Array  # (P,) the share of the markers in training that were on each


@cache
def load_labeler(device: torch.device) -> TrainedNetwork:
    with np.load(ASSETS / "labeler.npz") as file:
        stored = dict(file)
    patches = stored.pop("patches")
    patch_priors = stored.pop("shares")
    network = LabelerNetwork(len(patches))
    network.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
    return TrainedNetwork(network.to(device).eval(), patches, patch_priors)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    """Return the dot products of (3, ...) vectors."""
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]


def _cross(left: Tensor, right: Tensor) -> Tensor:
    """Return the cross products of (3, ...) vectors."""
    return torch.stack([left[y] * right[z] - left[z] * right[y] for y, z in ((1, 2), (2, 0), (0, 1))])


def _soft_lengths(vectors: Tensor, softening: float) -> Tensor:
    """Return √(‖v‖² + softening) of (3, ...) vectors. Unlike their length, it has a gradient at zero."""
    return (_dot(vectors, vectors) + softening).sqrt()


def _soft_normalised(vectors: Tensor) -> Tensor:
    """Return (3, ...) vectors scaled to lengths below √2, so that their products stay bounded."""
    return vectors * (0.1 + 0.5 * _dot(vectors, vectors)).rsqrt()
