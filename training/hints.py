"""Hints for the labeler's training: what the words of a lab's labels might say of markers on known skin."""

from itertools import product

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.capture.label_vocabulary import PLACE_WORDS
from fleshout.solver.capture.label_words import Meaning
from fleshout.solver.labeling.inference.named_skin import AROUND_LANDMARKS, PARTS, NamedSkin

FACING_WEIGHT = 0.2  # of a meaning with a facing, against one without
FACINGS = {"lateral": "medial", "front": "back", "radial": "ulnar"}
SIDE_ALONE_WEIGHT = 0.3  # of a label whose only known word is its side
SIDED = 0.75  # the share of the marker sets whose labels say the side
KNOWN_SHARES = (0.4, 1.3)  # the range of the share of a set's labels that say anything; beyond 1 they all do
MISLEADING = 0.02  # the share of labels that name other skin
NAMED_GHOSTS = 0.12  # the share of the points beside a labelled performer whose labels sound like a body's


class HintSampler:
    def __init__(self, patches: Array, vertex_patches: Array, rng: np.random.Generator) -> None:
        """Take the (P, 3) patches, and the (V,) patch of each vertex."""
        self._vertex_patches = vertex_patches
        self._rng = rng
        named = NamedSkin(patches)
        meanings = [Meaning(), Meaning(side=1), Meaning(side=-1)]
        for places, side in product(sorted(set(PLACE_WORDS.values())), (0, 1, -1)):
            plain = Meaning((places,), side)
            meanings.append(plain)
            if {*PARTS, *AROUND_LANDMARKS}.issuperset(places):
                faced = [Meaning((places,), side, facing) for facing in (*FACINGS, *FACINGS.values())]
                changes = np.abs(named.likelihoods(faced) - named.likelihoods([plain])).max(axis=1)
                meanings += [meaning for meaning, change in zip(faced, changes) if change > 0.5]
        self.likelihoods = named.likelihoods(meanings)  # (K, P); the first row says nothing

        weights = np.array([_weight(meaning) for meaning in meanings])
        odds = weights[:, None] * self.likelihoods + 1e-9
        is_sided = np.array([meaning.side != 0 for meaning in meanings])[:, None]
        is_off_midline = np.abs(patches[:, 0]) > 0.03
        # Where labels have sides, one off the midline seldom lacks its own, and one on the midline seldom has any.
        sided_odds = odds * np.where(is_sided == is_off_midline, 1, 0.1)
        both = np.stack([odds * ~is_sided, sided_odds]).transpose(0, 2, 1)  # (2, P, K)
        cumulative = both.cumsum(axis=2) / both.sum(axis=2, keepdims=True)
        # One sorted array serves every row, since row r runs from r to r + 1.
        self._cumulative = (cumulative.reshape(-1, len(meanings)) + np.arange(2 * len(patches))[:, None]).ravel()

    def draw(self, vertices: Array) -> Array:
        """Return a hint for each of the (F, N) vertices that F people wear markers on."""
        rng = self._rng
        hint_count, patch_count = self.likelihoods.shape
        people = (len(vertices), 1)
        is_misleading = rng.random(vertices.shape) < MISLEADING
        patches = np.where(
            is_misleading, rng.integers(patch_count, size=vertices.shape), self._vertex_patches[vertices]
        )
        rows = patches + patch_count * (rng.random(people) < SIDED)
        hints = np.searchsorted(self._cumulative, rows + rng.random(rows.shape)) % hint_count
        return hints * (rng.random(rows.shape) < rng.uniform(*KNOWN_SHARES, people))

    def draw_for_ghosts(self, count: int) -> Array:
        """Return hints for points on no body. Equipment often has a left and a right, and now and then a head."""
        rng = self._rng
        hints = np.where(
            rng.random(count) < 0.5, rng.integers(1, 3, count), rng.integers(len(self.likelihoods), size=count)
        )
        return hints * (rng.random(count) < NAMED_GHOSTS)


def _weight(meaning: Meaning) -> float:
    if not meaning.places:
        return SIDE_ALONE_WEIGHT
    return FACING_WEIGHT if meaning.facing else 1.0
