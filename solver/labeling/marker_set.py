"""One performer's markers as the network sees them: how many there are, where they sit, and which points they have."""

from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Array
from ..capture.layout import Layout, Site
from ..capture.recognition import FEWEST_MARKERS, Match
from .assignment import sinkhorn
from .predictions import Predictions
from .skin_kernels import focused
from .tracklets import Cloud

LEAST_PRESENCE = 0.12  # the share of its performer's frames in which a marker without a label must be seen
LEAST_EXTRA_PRESENCE = 0.25  # and one that no layout has
CANDIDATES, SURVEYED_FRAMES = 200, 60
SAME_PLACE = 0.08  # metres; two markers that near which are hardly ever seen together are one
LOG_ODDS = (-5.0, 7.0)  # all that the network is believed in one frame


@dataclass(eq=False)
class Marker:
    kernel: Array  # (P,) where on the skin it is
    column: int = -1  # the take's, if that has a label for it
    site: Site | None = None  # the layout's
    on_finger: bool = False
    carried_at: Array | None = None  # (3,) the skin that a fitted body finds under it, where the network is wrong

    @property
    def held(self) -> bool:
        """Whether a label in the take says where it is."""
        return self.column >= 0 and self.site is not None


@dataclass(eq=False)
class MarkerSet:
    """K markers, in a cloud of F frames."""

    subject: str
    match: Match | None  # of the labels that the take has
    evidence: Predictions
    markers: list[Marker]
    holders: Array  # (F, N) each point's marker, or -1
    layout: Layout | None = None  # that names the markers

    @property
    def kernels(self) -> Array:
        return np.reshape([marker.kernel for marker in self.markers], (-1, len(self.evidence.labeler.patches)))

    def is_someone(self) -> bool:
        """Whether enough of its markers are seen together to be a body. Chance makes a few of any cloud look right."""
        labelled = sum(marker.column >= 0 for marker in self.markers)
        together = (self.holders >= 0).sum(axis=1) >= FEWEST_MARKERS
        return bool(labelled >= FEWEST_MARKERS or together.mean() >= LEAST_PRESENCE / 4)

    def samples(self, values: Array, missing: float = np.nan) -> Array:
        """(F, N, ...) values of the points as (F, K, ...) values of the markers."""
        count, rest = len(self.markers), values.shape[2:]
        sources = np.full((len(values), count + 1), self.holders.size)  # the last column takes the points without one
        np.put_along_axis(sources, self.holders, np.arange(self.holders.size).reshape(self.holders.shape), axis=1)
        padded = np.concatenate([values.reshape(-1, *rest), np.full((1, *rest), missing, values.dtype)])
        return padded.take(sources[:, :count], axis=0)

    def network_scores(self, cloud: Cloud, exclusive: bool) -> tuple[Array, Array]:
        """(T, K) log odds, and the (T,) key frames behind them. If `exclusive`, a frame's points compete."""
        odds = self.evidence.odds(self.kernels)
        if exclusive:
            shares = sinkhorn(odds)
            odds = shares / (1 - shares.sum(dim=2, keepdim=True)).clamp(min=1e-4)
        return self.evidence.by_tracklet(cloud, (odds + np.exp(LOG_ODDS[0])).log().clamp(max=LOG_ODDS[1]).numpy())

    def learn_kernels(self) -> None:
        kernels = self.evidence.kernels(self.holders[self.evidence.frames], len(self.markers))
        for marker, kernel in zip(self.markers, focused(kernels, self.evidence.labeler)):
            marker.kernel = kernel if kernel.any() else marker.kernel

    def add_markers(self, cloud: Cloud, free: Array) -> int:
        """New ones for the (T,) free tracklets that keep turning up on the same skin. Returns how many."""
        evidence = self.evidence
        real, counts = evidence.by_tracklet(cloud, evidence.real)
        worth = free * (real > 0.5) * counts * real
        candidates = np.argsort(-worth, kind="stable")[: min(CANDIDATES, np.count_nonzero(worth))]
        if not len(candidates):
            return 0
        numbers = np.full(len(worth), -1)
        numbers[candidates] = np.arange(len(candidates))
        kernels = focused(evidence.kernels(cloud.spread(numbers)[evidence.frames], len(candidates)), evidence.labeler)
        rows = np.flatnonzero(evidence.real.sum(axis=1) >= evidence.real.sum(axis=1).max() / 2)
        rows = rows[:: -(-len(rows) // SURVEYED_FRAMES)]
        gains = evidence.of_frames(rows).odds(kernels).log().clamp(0, LOG_ODDS[1])
        gains *= torch.from_numpy(cloud.spread(free & (real > 0.3), False)[evidence.frames[rows], :, None])
        before = len(self.markers)
        while True:
            best, points = gains.max(dim=1)
            usual = (best > 1).float().mean(dim=0) >= LEAST_PRESENCE
            if not usual.any():
                return len(self.markers) - before
            candidate = int((best.sum(dim=0) * usual).argmax())
            self.markers.append(Marker(kernels[candidate]))
            explained = best[:, candidate] > 0
            gains[explained, points[explained, candidate]], gains[..., candidate] = 0, 0

    def superfluous(self, fitted: Array | None = None) -> Array:
        """(K,) the markers without a label that are seldom seen, or that are another one over again.

        `fitted` is (K, 3): where a fitted body has them at rest. By then they have their sites, if any.
        """
        seen = self.samples(np.ones(self.holders.shape, np.float32), 0)
        seen = seen[seen.sum(axis=1) >= seen.sum(axis=1).max() / 2]
        together, presence = seen.T @ seen / len(seen), seen.mean(axis=0)
        places = self.kernels @ self.evidence.labeler.patches if fitted is None else fitted
        apart = np.linalg.norm(places[:, None] - places, axis=2)
        labelled = np.array([marker.column >= 0 for marker in self.markers], bool)
        least = [LEAST_PRESENCE if marker.site or fitted is None else LEAST_EXTRA_PRESENCE for marker in self.markers]
        rank = np.argsort(np.argsort(presence + labelled))
        twins = (apart < SAME_PLACE) & (rank[:, None] < rank) & (together < 0.35 * presence[:, None])
        return ~labelled & ((presence < least) | twins.any(axis=1))

    def drop(self, dropped: Array) -> None:
        self.markers = [marker for marker, gone in zip(self.markers, dropped) if not gone]
        self.holders = np.append(np.where(dropped, -1, (~dropped).cumsum() - 1), -1)[self.holders]
