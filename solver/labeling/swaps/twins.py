"""Pair a take's left and right labels, and find from their motion which of the pairs make a limb."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...capture.label_vocabulary import SIDE_PAIRS
from ...capture.label_words import words_of
from ...geometry.filters import column_quantiles
from ...geometry.graphs import connected_parts
from ...geometry.vectors import dot, length, unit

RANGE_SHARES = (0.1, 0.9)  # the quantiles between which a distance's range is taken
RANGE_WEIGHT = 3  # of that range, beside the distance itself; a hand that only passes the thigh is not joined to it
LOOSEST_JOIN = 1.2  # metres of the two together, above which two pairs are on no one body


@dataclass(frozen=True, eq=False)
class Twins:
    """P pairs of labels that differ in their side alone, joined into a tree for each performer."""

    pairs: Array  # (P, 2) the left and the right marker
    joins: Array  # (J, 2) pairs that are neighbours along a limb or on the trunk

    @staticmethod
    def of(labels: Sequence[str], points: Array) -> "Twins":
        """Join the pairs by a minimum spanning tree, on (F, K, 3) metres whose labels may be crossed in any frame."""
        pairs = named_pairs(labels)
        joins = np.transpose(np.triu_indices(len(pairs), 1))
        distances = np.fmin(*_distances(points, pairs[joins]))  # the nearer way round, whatever the labels say
        low, high = (column_quantiles(distances.mean(axis=2), share) for share in RANGE_SHARES)
        looseness = np.where(high > 0, high + RANGE_WEIGHT * (high - low), np.inf)

        # This is Kruskal's algorithm.
        trees = np.arange(len(pairs))
        kept = []
        for join in np.argsort(looseness)[: (looseness < LOOSEST_JOIN).sum()]:
            first, second = trees[joins[join]]
            if first != second:
                trees[trees == second] = first
                kept.append(join)
        return Twins(pairs, joins[kept])

    @cached_property
    def swaps(self) -> list[Array]:
        """Each pair alone, and all that is on either side of each join: a foot, a lower leg, a leg."""
        masks = [*np.eye(len(self.pairs), dtype=bool), *self._sides.reshape(2 * len(self.joins), len(self.pairs))]
        return [self.pairs[mask] for mask in masks]

    def swaps_across(self, is_crossed: Array) -> list[Array]:
        """Return the two swaps that cut just a (J,) mask of joins: of the pairs beyond them, and of all the others."""
        sides = self._sides[is_crossed]
        is_beyond = sides[:, 0].sum(axis=0) % 2 == 1
        return [self.pairs[mask] for mask in (is_beyond, sides.any(axis=(0, 1)) & ~is_beyond) if mask.any()]

    def cut_by(self, swap: Array) -> Array:
        """Return the (J,) mask of the joins of which a swap exchanges the sides of one pair and not of the other."""
        is_swapped = (np.sort(self.pairs)[:, None] == np.sort(swap)).all(axis=2).any(axis=1)
        return is_swapped[self.joins[:, 0]] != is_swapped[self.joins[:, 1]]

    def cosines(self, points: Array) -> Array:
        """Return the (F, J) cosines between the lines from right to left of each join's pairs, in (F, K, 3) metres.

        One is negative where the two sides cross between those pairs, whether by their labels or in truth.
        """
        lines = unit(points[:, self.pairs[:, 0]] - points[:, self.pairs[:, 1]])
        return dot(lines[:, self.joins[:, 0]], lines[:, self.joins[:, 1]])

    def distances(self, points: Array) -> tuple[Array, Array]:
        """Return the (F, J, 2) metres of each join: along each side, and from each side to the other."""
        return _distances(points, self.pairs[self.joins])

    def with_mirror_image(self, pair: Array) -> Array:
        """Return the swap of a (2,) pair and of its twins, as when a pelvis is labelled back to front."""
        rows, sides = np.nonzero(self.pairs == pair[:, None, None])[1:]
        if len(set(rows)) < 2:
            return pair[None]
        return np.array([pair, self.pairs[rows, 1 - sides]])

    @cached_property
    def _sides(self) -> Array:
        """(J, 2, P) masks of the pairs on each side of each join, the smaller side first."""
        sides = np.zeros((len(self.joins), 2, len(self.pairs)), bool)
        for cut, join in enumerate(self.joins):
            parts = connected_parts(np.delete(self.joins, cut, axis=0), len(self.pairs))
            sides[cut] = sorted((parts == parts[end] for end in join), key=np.sum)
        return sides


def named_pairs(labels: Sequence[str]) -> Array:
    """Return the (P, 2) labels that differ in one word or letter for a side. Each label is in one pair at most."""
    parts = [label.rpartition(":") for label in labels]
    unpaired = {(prefix, "".join(words_of(name))): number for number, (prefix, _, name) in enumerate(parts)}
    pairs = []
    for left, right in SIDE_PAIRS:
        candidates = [
            (start, prefix, name)
            for prefix, name in unpaired
            for start in range(len(name))
            if name.startswith(left, start)
        ]
        for start, prefix, name in sorted(candidates):  # an initial is likelier to be the side than a later letter
            twin = name[:start] + right + name[start + len(left) :]
            if (prefix, name) in unpaired and (prefix, twin) in unpaired:
                pairs.append((unpaired.pop((prefix, name)), unpaired.pop((prefix, twin))))
    return np.array(pairs, int).reshape(-1, 2)


def _distances(points: Array, joined: Array) -> tuple[Array, Array]:
    """Return the (F, J, 2) metres between (J, 2, 2) joined pairs: along each side, and from each to the other."""
    first = points.take(joined[:, 0], axis=1)
    second = points.take(joined[:, 1], axis=1)
    return length(first - second), length(first - second[:, :, ::-1])
