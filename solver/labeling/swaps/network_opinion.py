"""What the network says of a swap, from the bare points. It is shown no labels here, as they are what is in doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from ...arrays import Array
from ...capture.label_words import label_meanings
from ...capture.layout import Site
from ..inference.named_skin import named_patches
from ..inference.network import load_labeler
from ..inference.predictions import predict, prior_ratios
from ..inference.skin_distributions import site_distributions
from ..tracklets import Cloud
from .twins import Twins

LEAST_ODDS = 1e-3  # that a marker is on a site or a side, so that one marker's cannot outweigh all the others'


class NetworkOpinion:
    def __init__(self, labels: Sequence[str], sites: Mapping[int, Site], twins: Twins, device: torch.device) -> None:
        """`sites` are those of the K markers that have one."""
        self._labels = labels
        self._sites = sites
        self._twins = twins
        self._device = device
        self._shown: Array | None = None
        self._fits = np.zeros(0)

    def log_odds(self, points: Array, swap: Array) -> float:
        """Return the mean log odds that the pairs of a swap are on each other's markers in (B, K, 3) metres."""
        if points is not self._shown:
            self._shown = points
            self._fits = self._label_fits(points)
        gains = self._fits[swap, swap[:, ::-1]] - self._fits[swap, swap]
        return float(gains.sum() / len(swap))

    def _label_fits(self, points: Array) -> Array:
        """Return the (K, K) log odds that each label's points suit each label: its site, or else its words."""
        labeler = load_labeler(self._device)
        seen = np.isfinite(points[..., 0])
        markers = np.where(seen, np.arange(seen.shape[1]), -1)
        predictions = predict(labeler, Cloud(points, markers, markers, rate=1), np.arange(len(points)), seen)
        distributions = predictions.mean_distributions(markers, seen.shape[1])

        meanings = label_meanings(self._labels)
        for pair, side in product(self._twins.pairs, (0, 1)):
            meanings[pair[side]] = replace(meanings[pair[side]], side=1 - 2 * side)
        ratios = named_patches(labeler).likelihoods(meanings)
        ratios[list(self._sites)] = prior_ratios(site_distributions(list(self._sites.values()), labeler), labeler)
        return np.log(distributions @ ratios.T + LEAST_ODDS)
