"""What the network says of the points in a take's key frames."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..arrays import Array
from ..runtime.windows import side_by_side
from .network import LENGTH, NEIGHBOURS, Labeler, network_inputs
from .tracklets import Cloud

KEY_RATE = 10.0  # Hz
FEWEST_KEYS, ENOUGH_KEYS = 60, 300
LOOKS = 20  # that say all there is to say of a tracklet
KEPT_PATCHES = 24
BATCH_POINTS = {"cpu": 2000, "cuda": 100_000}
FEWEST_POINTS = 6  # in a frame that the network can read
USUAL_MARKERS = 45  # on a performer in training
UNEXPLAINED = 0.02  # the chance that a point on the skin is none of the markers known so far
SEEN_ODDS = 10.0  # that a marker is not occluded


@dataclass(frozen=True, eq=False)
class Predictions:
    """Of B frames of a cloud with N points."""

    labeler: Labeler
    frames: Array  # (B,)
    read: Array  # (B, N) the points that the network was shown
    patches: Tensor  # (B, N, KEPT_PATCHES) the likeliest
    chances: Tensor  # (B, N, KEPT_PATCHES) of being on each; the rest is mostly that of being a ghost
    real: Array  # (B, N) the chance of being on a body
    chests: Array  # (B, N, 3) metres: where each point takes its performer's chest to be

    def of_frames(self, rows: Array) -> "Predictions":
        return Predictions(self.labeler, *(getattr(self, field.name)[rows] for field in fields(self)[1:]))

    def odds(self, kernels: Array) -> Tensor:
        """(B, N, K) that a point is the marker whose place on the skin is spread as each of the (K, P) kernels."""
        if not len(kernels):
            return torch.zeros(*self.real.shape, 0)
        table = torch.from_numpy(np.ascontiguousarray(relative(kernels, self.labeler).T, np.float32))
        sums = embedding_bag(
            self.patches.flatten(0, 1), table, mode="sum", per_sample_weights=self.chances.flatten(0, 1)
        )
        against = torch.from_numpy(1 - self.real + UNEXPLAINED)[..., None]
        return sums.unflatten(0, self.real.shape) * (torch.from_numpy(self.read)[..., None] * SEEN_ODDS / against)

    def kernels(self, groups: Array, count: int) -> Array:
        """(count, P) the mean place on the skin of the points in each of the (B, N) groups; -1 is none."""
        size = len(self.labeler.patches)
        cells = (groups[..., None] * size + self.patches.numpy())[groups >= 0]
        sums = np.bincount(cells.ravel(), self.chances.numpy()[groups >= 0].ravel(), count * size).reshape(count, size)
        return sums / (sums.sum(axis=1, keepdims=True) + 1e-9)

    def by_tracklet(self, cloud: Cloud, values: Array) -> tuple[Array, Array]:
        """The (T, ...) means of (B, N, ...) values, and how many (T,) points are behind each."""
        ids = torch.from_numpy(cloud.ids[self.frames][self.read])
        counts = torch.bincount(ids, minlength=len(cloud.lengths))
        given = torch.from_numpy(values[self.read])
        sums = given.new_zeros(len(counts), *given.shape[1:]).index_add_(0, ids, given)
        return (sums.movedim(0, -1) / counts.clamp(min=1)).movedim(-1, 0).numpy(), counts.numpy()


def relative(kernels: Array, labeler: Labeler) -> Array:
    """(K, P) how much likelier each kernel makes a marker on each patch than the network took it to be."""
    return kernels / (USUAL_MARKERS * (labeler.shares + 0.1 / len(labeler.shares)))


def key_frames(cloud: Cloud, density: float = 1) -> Array:
    """The fullest frame of each short stretch; fewer of them where all tracklets are long."""
    counts = cloud.seen.sum(axis=1)
    stride = max(1, round(min(cloud.rate / KEY_RATE, (counts >= FEWEST_POINTS).sum() / FEWEST_KEYS) / density))
    frames = np.pad(counts, (0, -len(counts) % stride)).reshape(-1, stride).argmax(axis=1)
    frames += np.arange(0, len(counts), stride)
    frames = frames[counts[frames] >= FEWEST_POINTS]
    shortest = np.append(cloud.lengths, len(counts))[cloud.ids[frames]].min(axis=1, initial=len(counts))
    wanted = (LOOKS * density * stride / shortest).clip(min(1, ENOUGH_KEYS * density / max(len(frames), 1)), 1)
    return frames[np.diff(np.ceil(wanted.cumsum()), prepend=0) > 0]


def read_points(labeler: Labeler, cloud: Cloud, frames: Array, shown: Array) -> Predictions:
    """`shown` is (B, N): which points of those frames the network is to see."""
    device = next(labeler.network.parameters()).device
    shown = shown & (shown.sum(axis=1, keepdims=True) >= FEWEST_POINTS)
    points = torch.from_numpy(np.where(shown[..., None], cloud.points[frames], np.nan))
    patches, chances = torch.zeros(*shown.shape, KEPT_PATCHES).long(), torch.zeros(*shown.shape, KEPT_PATCHES)
    real, chests = torch.zeros(shown.shape), points.clone()
    usable, order = np.flatnonzero(shown.any(axis=1)), np.argsort(~shown, axis=1, kind="stable")
    batch_frames = 1 + BATCH_POINTS[device.type] // int(shown.sum(axis=1).max(initial=1))

    def read(rows: Tensor) -> None:
        width = shown[rows.numpy()].sum(axis=1).max(initial=0)
        where = rows[:, None], torch.from_numpy(order[rows.numpy(), :width])
        batch = pad(points[where], (0, 0, 0, max(0, NEIGHBOURS + 1 - width)), value=torch.nan).to(device)
        scores, directions = (part[:, :width] for part in labeler.network(*network_inputs(batch)))
        shares = scores.softmax(dim=2)
        chances[where], patches[where] = (part.cpu() for part in shares[..., :-1].topk(KEPT_PATCHES, sorted=False))
        real[where] = 1 - shares[..., -1].cpu()
        chests[where] += LENGTH * directions[:, :, 0].cpu()

    side_by_side(read, torch.from_numpy(usable).split(batch_frames) if len(usable) else (), device)
    chances *= torch.from_numpy(shown)[..., None]
    return Predictions(labeler, frames, shown, patches, chances, real.numpy() * shown, chests.numpy())
