"""Settle which point is which marker: by the network's votes along tracklets, and then by the fitted bodies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..arrays import Array
from ..geometry.vectors import length
from ..options import Options
from .assignment import assign
from .fitted_body import FittedBody
from .marker_set import MarkerSet
from .tracklets import Cloud

VOTING_ROUNDS, BODY_ROUNDS = 3, 5
LABEL_WORTH = 6.0  # log odds that a label in the file counts for
PINNED_WORTH = 1000.0
STILL = 0.004  # metres
NETWORK_WEIGHT = 0.7  # beside the body
# The network's log odds for a usual marker. It gives a ghost near a hidden marker as much, so only less counts.
USUAL_ODDS = 5.0
# Shares of the points: a round that changes fewer is the last, and after one that changes more the body starts anew.
SETTLED, UNSETTLED = 0.002, 0.04
# A tracklet is cut where for these seconds it stays this far from its own marker and this near another; metres.
ASTRAY_SECONDS, ASTRAY, ARRIVED = 0.1, 0.045, 0.025


@dataclass(eq=False)
class LabelRefiner:
    cloud: Cloud
    given: Array  # (F, N) the column whose label each point has in the take, or -1
    pinned: Array  # (F, N) the points that keep the label they have, or their lack of one
    figures: Sequence[MarkerSet]

    def __post_init__(self) -> None:
        self.leads = np.zeros(self.given.shape, np.float32)  # each point's log odds over its next choice

    def by_votes(self) -> None:
        """Also finds the markers that have no label."""
        for number in range(VOTING_ROUNDS if self.figures else 0):
            if not self._add_markers() and number:
                break
            for _ in range(2):
                self._vote()
                for figure in self.figures:
                    figure.learn_kernels()
                    figure.drop(figure.superfluous())
            self.figures = [figure for figure in self.figures if figure.is_someone()]
            if not self.figures:
                break
        if self.figures:
            self._vote()

    def by_bodies(
        self, options: Options, device: torch.device, rename: Callable[[], None], progress: Callable[[float], None]
    ) -> None:
        bodies, changed, renewed = [FittedBody(f, self.cloud, options, device) for f in self.figures], 1.0, False
        for number in range(BODY_ROUNDS):
            progress((number + 1) / (BODY_ROUNDS + 1))
            for body in bodies:
                body.follow(self.cloud, afresh=changed > UNSETTLED / 4)
            before, strays = self._holders(), [body.strays() for body in bodies]
            scores = [body.scores(self.cloud) for body in bodies]
            if number and self._cut_astray(bodies, scores):
                scores = [body.scores(self.cloud) for body in bodies]
            totals = []
            for figure, (by_body, _), stray in zip(self.figures, scores, strays):
                by_network, counts = figure.network_scores(self.cloud, exclusive=False)
                by_network = np.where(counts[:, None] > 0, by_network - USUAL_ODDS, -1)
                totals.append(np.where(stray, -np.inf, by_body + NETWORK_WEIGHT * by_network))
            self._assign(totals, np.sqrt(self.cloud.lengths))
            changed = (self._holders() != before).sum() / self.cloud.lengths.sum()
            for body in bodies:
                self._doubt_misses(body)
            counts_before = [len(figure.markers) for figure in self.figures]
            for figure, body, stray in zip(self.figures, bodies, strays):
                figure.learn_kernels()
                figure.drop(stray | figure.superfluous(body.rest_positions()))
            if not all(figure.is_someone() for figure in self.figures):
                break
            dropped = counts_before != [len(figure.markers) for figure in self.figures]
            added = number < 2 and self._give_new_markers()
            rename()
            if changed < SETTLED and not added and not (dropped and number < BODY_ROUNDS - 1):
                break
            if changed > UNSETTLED and not renewed and number < BODY_ROUNDS - 1:
                bodies, renewed = [FittedBody(f, self.cloud, options, device) for f in self.figures], True
        self.figures = [body.figure for body in bodies if body.figure.is_someone() and body.fits()]

    def unsure(self) -> bool:
        """Whether any point has another marker than its label says, or a label jumps to where another one just was."""
        columns = np.array([marker.column for figure in self.figures for marker in figure.markers] + [-1])
        holders, cloud = self._holders(), self.cloud
        if ((holders >= 0) & ((columns[holders] != self.given) | (self.given < 0))).any():
            return True
        points = np.concatenate(
            [figure.samples(np.where(self.pinned[..., None], np.nan, cloud.points)) for figure in self.figures], axis=1
        )
        expected, points = 2 * points[1:-1] - points[:-2], points[2:]
        jumps = length(points - expected)
        frames, markers = np.nonzero(jumps > ASTRAY)
        apart = np.linalg.norm(points[frames, markers, None] - expected[frames], axis=2)
        return bool((apart < jumps[frames, markers, None] / 4).any())

    def _holders(self) -> Array:
        """(F, N) each point's marker, counted through all figures, or -1."""
        offsets = np.cumsum([0] + [len(figure.markers) for figure in self.figures])
        return np.max([np.where(f.holders >= 0, f.holders + n, -1) for f, n in zip(self.figures, offsets)], axis=0)

    def free(self) -> Array:
        """(T,)"""
        firsts = self.cloud.firsts
        return (self._holders().ravel()[firsts] < 0) & (self.given.ravel()[firsts] < 0) & ~self.pinned.ravel()[firsts]

    def _add_markers(self) -> int:
        free = self.free()
        # Beside labelled markers, a point that never moves is a reflection, however much it looks like a foot.
        moving = free & ((self.cloud.travels > STILL) | (self.cloud.lengths < self.cloud.rate))
        return sum(figure.add_markers(self.cloud, moving if figure.match else free) for figure in self.figures)

    def _give_new_markers(self) -> bool:
        """Find further markers among the free tracklets, and give them those by the network's votes."""
        counts, added = [len(figure.markers) for figure in self.figures], False
        self._add_markers()
        for figure, count in zip(self.figures, counts):
            if len(figure.markers) > count:
                scores, votes = figure.network_scores(self.cloud, exclusive=False)
                chosen = assign(self.cloud, np.where(self.free()[:, None], scores[:, count:], -1), np.sqrt(votes))[0]
                figure.holders = np.maximum(
                    figure.holders, self.cloud.spread(np.where(chosen >= 0, chosen + count, -1))
                )
                figure.drop(figure.superfluous())
                added |= len(figure.markers) > count
        return added

    def _vote(self) -> None:
        scores, counts = zip(*(figure.network_scores(self.cloud, exclusive=True) for figure in self.figures))
        self._assign(scores, np.sqrt(np.sum(counts, axis=0)) + 0.1)

    def _assign(self, scores: Sequence[Array], weights: Array) -> None:
        columns = np.array([marker.column for figure in self.figures for marker in figure.markers], int)
        given, pinned = (values.ravel()[self.cloud.firsts, None] for values in (self.given, self.pinned))
        joined, own = np.concatenate(scores, axis=1), (given == columns) & (given >= 0)
        # A label in the file is overruled only for a marker that fits plainly better, or by a point that does.
        usable = own & (joined > -np.inf)
        joined = np.where(usable, joined.clip(0.5), np.where(given >= 0, joined - LABEL_WORTH, joined))
        joined = np.where(pinned, np.where(own, PINNED_WORTH, -np.inf), joined)
        weights = np.where(pinned[:, 0], weights.max(), weights)
        chosen, leads = assign(self.cloud, joined, weights)
        self.leads, first = self.cloud.spread(leads.astype(np.float32), 0), 0
        for figure in self.figures:
            own_marker = (chosen >= first) & (chosen < first + len(figure.markers))
            figure.holders, first = (
                self.cloud.spread(np.where(own_marker, chosen - first, -1)),
                first + len(figure.markers),
            )

    def _own_misses(self, body: FittedBody) -> Array:
        """(F, N) metres from each of a body's points to its marker; NaN for other points."""
        holders = body.figure.holders
        own = np.take_along_axis(body.predicted, holders.clip(0)[..., None], axis=1)
        return np.where(holders >= 0, length(own - self.cloud.points), np.nan)

    def _doubt_misses(self, body: FittedBody) -> None:
        self.leads = np.fmin(self.leads, 8 * (1 - self._own_misses(body) / (1.5 * ASTRAY)) + 2)

    def _cut_astray(self, bodies: Sequence[FittedBody], scores: Sequence[tuple[Array, Array]]) -> bool:
        """Cut the tracklets that pass from one marker to another without a jump."""
        cloud, cuts = self.cloud, []
        ids, least = cloud.ids.ravel()[cloud.order], max(2, round(ASTRAY_SECONDS * cloud.rate))
        for body, (_, distances) in zip(bodies, scores):
            misses, distances = (values.ravel()[cloud.order] for values in (self._own_misses(body), distances))
            away = (misses > distances + 1e-4) & ~self.pinned.ravel()[cloud.order]
            begins = np.flatnonzero(np.diff(2 * ids + away, prepend=-1))
            plain = np.add.reduceat((away & (misses > ASTRAY) & (distances < ARRIVED)).astype(int), begins) >= least
            ends = np.append(begins[1:], len(ids))
            cuts += [*begins[plain], *ends[plain & (ends < len(ids))]]
        self.cloud = cloud.cut(np.array(cuts, int))
        return len(self.cloud.lengths) > len(cloud.lengths)
