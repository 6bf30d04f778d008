"""One performer's markers: how many there are, where on the skin they sit, and which points they have."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..capture.label_words import Meaning
from ..capture.layout import Layout, Site
from ..capture.recognition import FEWEST_MARKERS, Match
from .assignment import sinkhorn
from .inference.network import TrainedNetwork
from .inference.predictions import Predictions
from .inference.skin_distributions import discovered_sites, distribution_at, main_modes
from .tracklets import Cloud

# The network is believed only so far in one frame, so that a few wrong frames cannot outvote a tracklet's others.
LEAST_FRAME_SCORE = -5.0  # log odds
MOST_FRAME_SCORE = 7.0  # log odds
LEAST_GHOST_PROBABILITY = 1e-4  # it keeps the odds after Sinkhorn's algorithm finite

LEAST_MARKER_PRESENCE = 0.12  # the share of its performer's frames in which a marker without a label must be seen
LEAST_EXTRA_PRESENCE = 0.25  # the same for a marker that no layout has either, and that is so more likely false
LEAST_BODY_PRESENCE = 0.03  # the share of all frames in which a performer without labels must show enough markers
LEAST_NAMED_LIKELIHOOD = 0.05  # of a label's words on a patch, below which they rule it out
DUPLICATE_DISTANCE = 0.08  # metres; two markers that near are one, if they are also seldom seen together
DUPLICATE_OVERLAP = 0.35  # the share of the rarer one's frames that counts as seldom


@dataclass(eq=False)
class Marker:
    distribution: Array  # (P,) where on the skin it is
    column: int = -1  # the take's column that has its label, if any
    site: Site | None = None  # its site in a layout
    on_finger: bool = False
    fitted_skin: Array | None = None  # (3,) on the neutral body: the skin under it, if a fitted body had to find that
    meaning: Meaning = field(default_factory=Meaning)  # what its label says, if any label needed reading
    named: Array | None = None  # (P,) the likelihood of that on each patch
    certainty: float = 1.0  # the probability that it is at its place, once that has been vetted

    @property
    def has_label(self) -> bool:
        """Whether the take has a label for it."""
        return self.column >= 0

    @property
    def has_layout_label(self) -> bool:
        """Whether that label is a layout's, and so says where on the skin it is."""
        return self.has_label and self.site is not None

    def possible_patches(self) -> Array:
        """Return the (P,) mask of the patches that its label's words allow, which are all if those say nothing."""
        if self.named is None or not self.meaning:
            return np.ones(len(self.distribution), bool)
        return self.named > LEAST_NAMED_LIKELIHOOD


@dataclass(eq=False)
class MarkerSet:
    """The K markers of one performer, in a cloud of F frames."""

    subject: str  # the prefix of the performer's labels, if any
    match: Match | None  # of the labels that the take has for them
    predictions: Predictions  # for their points alone
    markers: list[Marker]
    point_markers: Array  # (F, N) each point's marker, or -1
    layout: Layout | None = None  # that names the markers

    @property
    def labeler(self) -> TrainedNetwork:
        return self.predictions.labeler

    def distributions(self, markers: Sequence[Marker] | None = None) -> Array:
        """Return the (K, P) distributions of these markers, or of all."""
        rows = [marker.distribution for marker in (self.markers if markers is None else markers)]
        return np.reshape(rows, (-1, len(self.labeler.patches)))

    def sites(self) -> list[Site]:
        """Return each marker's site: its layout's, or else one without a label at the place where it was found."""
        if all(marker.site for marker in self.markers):
            return [marker.site for marker in self.markers if marker.site]
        distributions = [
            marker.distribution if marker.fitted_skin is None else distribution_at(marker.fitted_skin, self.labeler)
            for marker in self.markers
        ]
        discovered = discovered_sites(np.array(distributions), self.labeler)
        return [marker.site or site for marker, site in zip(self.markers, discovered)]

    def per_marker(self, values: Array, missing: float = np.nan, rows: slice = slice(None)) -> Array:
        """Return (F, N, ...) values of the points in `rows` as (F, K, ...) of the markers, `missing` where unseen."""
        point_markers = self.point_markers[rows]
        value_shape = values.shape[2:]
        missing_value = np.full((1, *value_shape), missing, values.dtype)
        flat_values = np.concatenate([values.reshape(-1, *value_shape), missing_value])
        point_count = point_markers.size
        flat_indices = np.arange(point_count).reshape(point_markers.shape)
        # Every source starts at the missing value. The extra column takes the points whose marker is -1.
        sources = np.full((len(values), len(self.markers) + 1), point_count)
        np.put_along_axis(sources, point_markers, flat_indices, axis=1)
        return flat_values.take(sources[:, :-1], axis=0)

    def network_scores(self, cloud: Cloud, exclusive: bool) -> tuple[Array, Array]:
        """Return each tracklet's (T, K) mean log odds of being each marker, and the (T,) key frames behind them.

        If `exclusive`, the points of each key frame first compete for the markers, by Sinkhorn's algorithm.
        """
        odds = self.predictions.marker_odds(self.distributions())
        if exclusive:
            probabilities = sinkhorn(odds)
            ghost_probabilities = 1 - probabilities.sum(dim=2, keepdim=True)
            odds = probabilities / ghost_probabilities.clamp(min=LEAST_GHOST_PROBABILITY)
        frame_scores = (odds + np.exp(LEAST_FRAME_SCORE)).log().clamp(max=MOST_FRAME_SCORE)
        return self.predictions.tracklet_means(cloud, frame_scores.numpy())

    def update_distributions(self) -> None:
        """Set each marker's distribution from the predictions for its points. One without points keeps its own."""
        key_frame_markers = self.point_markers[self.predictions.frames]
        means = self.predictions.mean_distributions(key_frame_markers, len(self.markers))
        for marker, distribution in zip(self.markers, main_modes(means, self.labeler)):
            if distribution.any():
                marker.distribution = distribution

    def is_performer(self) -> bool:
        """Return whether enough markers are seen together to be a body. Chance makes a few of any cloud look right."""
        if sum(marker.has_label for marker in self.markers) >= FEWEST_MARKERS:
            return True
        shows_a_body = (self.point_markers >= 0).sum(axis=1) >= FEWEST_MARKERS
        return bool(shows_a_body.mean() >= LEAST_BODY_PRESENCE)

    def superfluous(self, rest_positions: Array | None = None) -> Array:
        """Return the (K,) mask of the markers without a label that are seldom seen, or that duplicate another.

        `rest_positions` is (K, 3): where a fitted body has the markers. By then they have their sites, if any.
        """
        seen = self.per_marker(np.ones(self.point_markers.shape, np.float32), 0)
        seen = seen[frames_with_performer(seen.sum(axis=1))]
        presence = seen.mean(axis=0)
        joint_presence = seen.T @ seen / len(seen)
        has_label = np.array([marker.has_label for marker in self.markers], bool)

        least_presence = np.full(len(self.markers), LEAST_MARKER_PRESENCE)
        if rest_positions is None:
            rest_positions = self.distributions() @ self.labeler.patches
        else:
            least_presence[[marker.site is None for marker in self.markers]] = LEAST_EXTRA_PRESENCE
        is_rare = presence < least_presence

        # Of two duplicates, the one with a label stays, or else the one that is seen more.
        ranks = np.argsort(np.argsort(presence + has_label))
        is_outranked = ranks[:, None] < ranks
        is_near = np.linalg.norm(rest_positions[:, None] - rest_positions, axis=2) < DUPLICATE_DISTANCE
        is_seldom_together = joint_presence < DUPLICATE_OVERLAP * presence[:, None]
        is_duplicate = (is_outranked & is_near & is_seldom_together).any(axis=1)
        return ~has_label & (is_rare | is_duplicate)

    def drop(self, is_dropped: Array) -> None:
        """Remove the markers of a (K,) mask, which frees their points."""
        self.markers = [marker for marker, dropped in zip(self.markers, is_dropped) if not dropped]
        new_numbers = np.where(is_dropped, -1, (~is_dropped).cumsum() - 1)
        self.point_markers = np.append(new_numbers, -1)[self.point_markers]


def frames_with_performer(point_counts: Array) -> Array:
    """Return the mask of the frames that a performer is in: those with at least half the points of their fullest."""
    return point_counts >= point_counts.max() / 2
