"""Suggest the swaps that are worth trying, from the markers that fit badly and the sides that cross."""

import numpy as np

from ...arrays import Array
from .twins import Twins

LEAST_OVERLAP = 0.3  # the share of the frames in which either of two markers fits badly, in which both must
LEAST_CROSSING = 0.2  # the sign at a join, from which on it counts as crossed
MOST_PATTERNS = 4  # of joins that are crossed together
MOST_PAIRS = 100  # beside the twins; more are badly fitted only in a take that no swap can mend


def misfit_swaps(misfits: Array, twins: Twins, least_misfit: float) -> list[Array]:
    """Return the swaps whose markers, in some frame, have so much of the (B, K) shares that do not fit, on average."""
    pairs = _failing_together(misfits * (misfits > least_misfit))
    swaps = distinct([*twins.swaps, *pairs[:, None], *map(twins.with_mirror_image, pairs)])
    return [swap for swap in swaps if mean_misfits(misfits, swap).max() > least_misfit]


def mean_misfits(misfits: Array, swap: Array) -> Array:
    """Return the (B,) mean of (B, K) misfits over a swap's markers. Up to half of them may be left out as unseen."""
    own = misfits[:, swap.ravel()]
    return own.sum(axis=1) / np.maximum((own > 0).sum(axis=1), len(swap))


def crossing_swaps(crossings: Array, twins: Twins) -> list[Array]:
    """Return the swaps that would undo the (B, J) signs of crossing: at each join, and at those that cross together."""
    is_crossed = crossings > LEAST_CROSSING
    if not is_crossed.any():
        return []
    patterns, counts = np.unique(is_crossed[is_crossed.any(axis=1)], axis=0, return_counts=True)
    commonest = patterns[np.argsort(-counts, kind="stable")[:MOST_PATTERNS]]
    single_joins = np.eye(is_crossed.shape[1], dtype=bool)[is_crossed.any(axis=0)]
    return [swap for pattern in (*commonest, *single_joins) for swap in twins.swaps_across(pattern)]


def distinct(swaps: list[Array]) -> list[Array]:
    return list({frozenset(map(frozenset, swap.tolist())): swap for swap in swaps}.values())


def _failing_together(misfits: Array) -> Array:
    """Return the (M, 2) pairs of markers that fail in much the same of B frames, the worst first.

    How much the same is Tanimoto's coefficient, a · b / (a · a + b · b − a · b), of their (B, K) misfits.
    """
    products = misfits.T @ misfits
    unions: Array = products.diagonal() + products.diagonal()[:, None] - products
    pairs = np.argwhere(np.triu(products > LEAST_OVERLAP * unions, 1))
    return pairs[np.argsort(-products[*pairs.T], kind="stable")[:MOST_PAIRS]]
