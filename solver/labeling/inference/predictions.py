"""Choose a take's key frames, and hold what the network predicts of their points."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ...arrays import Array
from ...runtime.progress_shares import Advance, advancing, unwatched
from ...runtime.windows import in_parallel
from ..tracklets import Cloud
from .network import NEIGHBOURS, UNIT_LENGTH, Hints, TrainedNetwork, network_inputs

KEY_RATE = 10.0  # key frames a second; frames that are closer than this tell the network little that is new
FEWEST_KEY_FRAMES = 60  # a short take gets a higher rate, so as to have about this many, and none is thinned to fewer
LOOKS_PER_TRACKLET = 10  # key frames that say all that there is to say of a tracklet
SHORT_QUANTILE = 0.25  # the share of a frame's points whose tracklets may get fewer, being mostly ghosts
GLIMPSE_RATE = 5.0  # key frames a second for those, so that the network still sees a ghost of a fifth of a second
FEWEST_POINTS = 6  # in a frame that is shown to the network
KEPT_PATCHES = 24  # the likeliest for each point; keeping all would cost memory and time
BATCH_POINTS = {"cpu": 2000, "cuda": 100_000}  # shown to the network at once
BATCHES_PER_REPORT = 8  # of progress

USUAL_MARKER_COUNT = 45  # on a performer in training
PRIOR_SMOOTHING = 0.1  # the weight of a uniform prior, which keeps a patch that training seldom used from dominating
UNEXPLAINED = 0.02  # the probability that a point on the skin is none of the markers that are known so far
VISIBLE_ODDS = 10.0  # that a marker is not occluded


class PointHints(NamedTuple):
    """What their labels say of the points of B key frames."""

    likelihoods: Array  # (K, P) as `Hints` has them
    rows: Array  # (B, N) each point's row of those


@dataclass(frozen=True, eq=False)
class Predictions:
    """The network's predictions for B key frames of a cloud with N points in a frame."""

    labeler: TrainedNetwork
    frames: Array  # (B,) the cloud's frames
    shown: Array  # (B, N) the points that the network was shown
    patches: Tensor  # (B, N, KEPT_PATCHES) the likeliest patches
    patch_probabilities: Tensor  # (B, N, KEPT_PATCHES) of being on each; the rest is mostly that of being a ghost
    on_body: Array  # (B, N) the probability of not being a ghost
    chests: Array  # (B, N, 3) metres: where each point takes its performer's chest to be
    magnification: float = 1.0  # by which the cloud was enlarged for the network

    def of_key_frames(self, rows: Array) -> "Predictions":
        return Predictions(
            self.labeler,
            self.frames[rows],
            self.shown[rows],
            self.patches[rows],
            self.patch_probabilities[rows],
            self.on_body[rows],
            self.chests[rows],
            self.magnification,
        )

    def marker_odds(self, distributions: Array) -> Tensor:
        """Return the (B, N, K) odds that a point is a marker, against the point being a ghost and the marker hidden.

        odds(i, k) = VISIBLE_ODDS · Σₚ Pᵢ(p) ratioₖ(p) / (Pᵢ(ghost) + UNEXPLAINED)

        Pᵢ is the prediction for point i, and ratioₖ is `prior_ratios` of marker k's row of the (K, P) distributions.
        """
        if not len(distributions):
            return torch.zeros(*self.shown.shape, 0)
        ratios = torch.from_numpy(np.ascontiguousarray(prior_ratios(distributions, self.labeler).T, np.float32))
        # This is the product of the sparse (B N, P) probabilities and the (P, K) ratios.
        probabilities = self.patch_probabilities.flatten(0, 1)
        sums = embedding_bag(self.patches.flatten(0, 1), ratios, mode="sum", per_sample_weights=probabilities)
        no_marker = torch.from_numpy(1 - self.on_body + UNEXPLAINED)[..., None]
        factors = torch.from_numpy(self.shown)[..., None] * VISIBLE_ODDS / no_marker
        return sums.unflatten(0, self.shown.shape) * factors

    def mean_distributions(self, groups: Array, group_count: int) -> Array:
        """Return the (G, P) mean distribution of the points of each group. `groups` is (B, N), with -1 for none."""
        patch_count = len(self.labeler.patches)
        is_grouped = groups >= 0
        cells = (groups[..., None] * patch_count + self.patches.numpy())[is_grouped]
        probabilities = self.patch_probabilities.numpy()[is_grouped]
        sums = np.bincount(cells.ravel(), probabilities.ravel(), group_count * patch_count)
        sums = sums.reshape(group_count, patch_count)
        return sums / (sums.sum(axis=1, keepdims=True) + 1e-9)

    def tracklet_means(self, cloud: Cloud, values: Array) -> tuple[Array, Array]:
        """Return the (T, ...) means of (B, N, ...) values over each tracklet's shown points, and their (T,) counts."""
        tracklets = torch.from_numpy(cloud.tracklets[self.frames][self.shown])
        counts = torch.bincount(tracklets, minlength=cloud.tracklet_count)
        shown_values = torch.from_numpy(values[self.shown])
        sums = shown_values.new_zeros(len(counts), *shown_values.shape[1:])
        sums.index_add_(0, tracklets, shown_values)
        means = (sums.movedim(0, -1) / counts.clamp(min=1)).movedim(-1, 0)
        return means.numpy(), counts.numpy()


def prior_ratios(distributions: Array, labeler: TrainedNetwork) -> Array:
    """Return the (K, P) distributions, divided by the number of markers that the network expects on each patch.

    By Bayes' rule, multiplying a prediction by this replaces the prior of training with one marker's distribution.
    """
    priors = labeler.patch_priors + PRIOR_SMOOTHING / len(labeler.patch_priors)
    return distributions / (USUAL_MARKER_COUNT * priors)


def key_frames(cloud: Cloud, density: float = 1) -> Array:
    """Return the (B,) frames to show to the network. `density` scales how many they are.

    They are the fullest frame of each short stretch, thinned out where most tracklets are long.
    """
    point_counts = cloud.seen.sum(axis=1)
    frame_count = len(point_counts)
    usable_count = (point_counts >= FEWEST_POINTS).sum()
    usual_stride = min(cloud.rate / KEY_RATE, usable_count / FEWEST_KEY_FRAMES)
    stride = max(1, round(usual_stride / density))
    stretches = np.pad(point_counts, (0, -frame_count % stride)).reshape(-1, stride)
    frames = np.arange(0, frame_count, stride) + stretches.argmax(axis=1)
    frames = frames[point_counts[frames] >= FEWEST_POINTS]

    # Around each frame, keep the share of them that gives its short tracklets enough looks, and its shortest a glimpse.
    lengths = np.sort(np.append(cloud.lengths, frame_count)[cloud.tracklets[frames]])  # padding sorts last
    short = lengths[np.arange(len(frames)), (SHORT_QUANTILE * point_counts[frames]).astype(int)]
    shortest = lengths.min(axis=1, initial=frame_count)
    wanted_frames = LOOKS_PER_TRACKLET * density * stride
    glimpse_shares = (wanted_frames / shortest).clip(max=GLIMPSE_RATE * stride / cloud.rate)
    least_share = min(1, FEWEST_KEY_FRAMES * density / max(len(frames), 1))
    kept_shares = np.maximum(wanted_frames / short, glimpse_shares).clip(least_share, 1)
    # This is systematic sampling: a frame is kept whenever the sum of the shares passes a whole number.
    is_kept = np.diff(np.ceil(kept_shares.cumsum()), prepend=0) > 0
    return frames[is_kept]


def predict(
    labeler: TrainedNetwork,
    cloud: Cloud,
    frames: Array,
    shown: Array,
    hints: PointHints | None = None,
    magnification: float = 1.0,
    advance: Advance = unwatched,
) -> Predictions:
    """Run the network on (B,) frames of a cloud. `shown` is the (B, N) mask of the points that it is to see."""
    device = next(labeler.network.parameters()).device
    shown = shown & (shown.sum(axis=1, keepdims=True) >= FEWEST_POINTS)
    shown_counts = shown.sum(axis=1)
    shown_first = np.argsort(~shown, axis=1, kind="stable")
    points = torch.from_numpy(np.where(shown[..., None], cloud.points[frames], np.nan))

    patches = torch.zeros(*shown.shape, KEPT_PATCHES, dtype=torch.long)
    patch_probabilities = torch.zeros(*shown.shape, KEPT_PATCHES)
    on_body = torch.zeros(shown.shape)
    chests = points.clone()

    def predict_batch(rows: Tensor) -> None:
        # Attention costs the square of the width, so the batch is only as wide as its fullest frame.
        width = shown_counts[rows.numpy()].max(initial=0)
        cells = rows[:, None], torch.from_numpy(shown_first[rows.numpy(), :width])
        padding = max(0, NEIGHBOURS + 1 - width)
        batch = pad(points[cells], (0, 0, 0, padding), value=torch.nan).to(device)
        batch_hints = None
        if hints:
            hint_rows = pad(torch.from_numpy(hints.rows).long()[cells], (0, padding))
            batch_hints = Hints(torch.from_numpy(hints.likelihoods).to(device), hint_rows.to(device))
        logits, directions = labeler.network(*network_inputs(magnification * batch), batch_hints)
        probabilities = logits[:, :width].softmax(dim=2)
        likeliest = probabilities[..., :-1].topk(KEPT_PATCHES, sorted=False)
        patches[cells] = likeliest.indices.cpu()
        patch_probabilities[cells] = likeliest.values.cpu()
        on_body[cells] = 1 - probabilities[..., -1].cpu()
        chests[cells] += UNIT_LENGTH / magnification * directions[:, :width, 0].cpu()

    usable_rows = torch.from_numpy(np.flatnonzero(shown_counts))
    if len(usable_rows):
        # The batches are equal and come in pairs, which leaves neither of two threads idle.
        pair_count = math.ceil(len(usable_rows) * shown_counts.max() / BATCH_POINTS[device.type] / 2)
        batches = usable_rows.tensor_split(min(2 * pair_count, len(usable_rows)))
        for first in advancing(range(0, len(batches), BATCHES_PER_REPORT), advance):
            in_parallel(predict_batch, batches[first : first + BATCHES_PER_REPORT], device)
    patch_probabilities *= torch.from_numpy(shown)[..., None]
    on_body *= torch.from_numpy(shown)
    return Predictions(
        labeler, frames, shown, patches, patch_probabilities, on_body.numpy(), chests.numpy(), magnification
    )
