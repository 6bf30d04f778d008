"""Find the points that are an exact function of other points, as no marker that cameras saw can be.

Each test looks for a quantity that stays constant to within rounding, where that of two markers varies by their noise:

    affine      p − Σ wᵢ qᵢ, with Σ wᵢ = 1         a copy, a midpoint, a centroid
    projected   p − q, across one fixed direction   a shift along an axis, a projection on the floor
    attached    ‖p − o‖                             a fixed offset in any frame whose origin is o

The qᵢ are some of p's neighbours, and o is the mean of one to four of those.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length

FEWEST_FRAMES = 16  # that show a point with its neighbours; in fewer, anything may be constant by chance
MOST_POINTS = 250  # the best seen; the work grows with their square
NEIGHBOURS = 6
MOST_IN_ORIGIN = 4  # as in a pelvis, or on a cluster's plate
NEARNESS = 0.01  # the variation in distance that counts as much as a unit of distance, in choosing neighbours
LOOSEST_NEIGHBOUR = 0.015  # metres of variation in distance, beyond which two points are on different parts
PROP_REACH = 0.4  # metres from all other points; an exact rigid body that reaches so far is a prop, however it was made
SAME_PLACE = 0.001  # metres; a point so near is a copy, and no neighbour

EXACT = 6e-6  # metres: over the rounding to 0.01 mm, and half of what the best cameras reach on a rigid plate
ROUNDED = 6e-5  # metres, for a midpoint alone, which no marker is by chance: over the rounding of a C3D in integers
NOISE_MARGIN = 8  # times by which the take's noise must exceed either, so that a simulated take has no such points
NOISE_PERCENTILE = 75  # of the points' steadiest distances, as up to half of them may be computed
LARGEST_WEIGHT = 3  # in a blend; larger ones only cancel the noise of points that hardly move


@dataclass(frozen=True)
class Dependents:
    """The columns of the points that others determine."""

    redundant: frozenset[int] = frozenset()  # affine or projected, and so no place on the skin of their own
    attached: frozenset[int] = frozenset()  # a joint centre, or else a landmark that a cluster carries


def find_dependents(
    points: Array, order: Sequence[int], suspects: Collection[int], trusted: Collection[int] = ()
) -> Dependents:
    """Return those of `suspects` that follow from others, among the columns `order` of (S, N, 3) metres.

    The S frames are a few dozen, spread over the take. A mean is the point in the middle. Any other relation can be
    solved for each of its points, so the last in the order is taken for the computed one. A `trusted` point is no copy
    and no blend of another, wherever it stands.
    """
    sample = points[:, list(order)]
    seen_counts = np.isfinite(sample[..., 0]).sum(axis=0)
    best_seen = np.sort(np.argsort(-seen_counts, kind="stable")[:MOST_POINTS])
    kept = best_seen[seen_counts[best_seen] >= FEWEST_FRAMES]
    columns = [order[number] for number in kept]
    if len(kept) < 2 or not set(columns) & set(suspects):
        return Dependents()
    sample = sample[:, kept]

    distances, variations = _mean_and_deviation(length(sample[:, :, None] - sample[:, None]))
    np.fill_diagonal(variations, np.inf)
    earlier = np.where(np.tri(len(kept), k=-1, dtype=bool), variations, np.inf).min(axis=1)
    if not np.isfinite(earlier).any():
        return Dependents()
    tolerance = np.percentile(earlier[np.isfinite(earlier)], NOISE_PERCENTILE) / NOISE_MARGIN
    exact = min(EXACT, tolerance)
    is_solid = variations < exact

    # A rigid body that software has solved is exact within itself, so its points say nothing of each other.
    is_in_one_body = is_solid & (is_solid.astype(float) @ is_solid > 0)
    looseness = np.where(is_in_one_body | (distances < SAME_PLACE), np.inf, variations + NEARNESS * distances)
    numbers = np.arange(len(kept))
    is_trusted = np.isin(columns, list(trusted))
    is_far_out = np.where(is_in_one_body | np.eye(len(kept), dtype=bool), np.inf, distances).min(axis=1) > PROP_REACH
    is_on_prop = is_in_one_body @ is_far_out | (is_in_one_body.any(axis=1) & is_far_out)
    suspected = np.flatnonzero(np.isin(columns, list(suspects)) & ~is_on_prop)

    def nearest(scores: Array, among: Array) -> Array:
        """Return the points of the neighbours with the lowest scores."""
        candidates = np.flatnonzero(among & np.isfinite(scores))
        return sample[:, candidates[np.argsort(scores[candidates])[:NEIGHBOURS]]]

    is_redundant = np.zeros(len(kept), bool)
    for number in suspected:
        point = sample[:, number]
        sources = ((numbers < number) | is_trusted) & ~is_redundant
        is_redundant[number] = _is_mean(point, nearest(looseness[number], ~is_redundant), min(ROUNDED, tolerance))
        if not (is_redundant[number] or is_trusted[number]):
            is_projected = _is_projected(point, nearest(distances[number], sources), exact)
            is_redundant[number] = is_projected or _is_blend(point, nearest(looseness[number], sources), exact)

    attached = set()
    for number in suspected[~is_redundant[suspected]]:
        sources = (numbers < number) & ~is_redundant & (variations[number] < LOOSEST_NEIGHBOUR)
        _, changes = _mean_and_deviation(
            length(sample[:, number, None] - _origins(nearest(looseness[number], sources)))
        )
        if (changes < exact).any():
            attached.add(columns[number])
    return Dependents(frozenset(compress(columns, is_redundant)), frozenset(attached))


def _is_projected(point: Array, others: Array, tolerance: float) -> bool:
    """Say whether an (S, 3) point's offsets from one of (S, M, 3) others lie along one line, while that one moves."""
    offsets = (point[:, None] - others).swapaxes(0, 1)
    counts = np.isfinite(offsets[..., 0]).sum(axis=1)
    across = np.linalg.svd(np.nan_to_num(offsets), compute_uv=False)[:, 1] / np.sqrt(counts.clip(1))
    _, motion = _mean_and_deviation(others)
    return bool(((across < tolerance) & (counts >= FEWEST_FRAMES) & (length(motion) > NOISE_MARGIN * tolerance)).any())


def _is_mean(point: Array, others: Array, tolerance: float) -> bool:
    """Say whether an (S, 3) point is the mean of some of (S, M, 3) others."""
    distances, _ = _mean_and_deviation(length(point[:, None] - _origins(others)))
    return bool((distances < tolerance).any())


def _is_blend(point: Array, others: Array, tolerance: float) -> bool:
    """Say whether an (S, 3) point is a fixed affine combination of the first few of (S, M, 3) others."""
    offsets = others[:, :MOST_IN_ORIGIN] - point[:, None]
    offsets = offsets[np.isfinite(offsets).all(axis=(1, 2))]
    if len(offsets) < FEWEST_FRAMES or offsets.shape[1] < 2:
        return False
    # With w₁ = 1 − Σ wᵢ, the blend less the point is d₁ + Σ wᵢ (dᵢ − d₁), for the offsets d.
    first, *rest = offsets.swapaxes(0, 1).reshape(offsets.shape[1], -1)
    design = np.transpose(rest) - first[:, None]
    weights = np.linalg.lstsq(design, -first, rcond=None)[0]
    return bool(np.std(first + design @ weights) < tolerance and np.abs(weights).max() < LARGEST_WEIGHT)


def _origins(points: Array) -> Array:
    """Return the (S, O, 3) means of every few of (S, M, 3) points, and NaN where one of those is unseen."""
    shares = _shares(points.shape[1])
    is_unseen = np.isnan(points[..., 0]) @ shares.T > 0
    return np.where(is_unseen[..., None], np.nan, shares @ np.nan_to_num(points))


@cache
def _shares(count: int) -> Array:
    subsets = [subset for size in range(1, MOST_IN_ORIGIN + 1) for subset in combinations(range(count), size)]
    shares = np.zeros((len(subsets), count))
    for row, subset in zip(shares, subsets):
        row[list(subset)] = 1 / len(subset)
    return shares


def _mean_and_deviation(values: Array) -> tuple[Array, Array]:
    """Return those of (S, ...) values over the frames that have them. Both are infinite where too few do."""
    is_known = np.isfinite(values)
    counts = is_known.sum(axis=0)
    means = np.where(is_known, values, 0).sum(axis=0) / counts.clip(1)
    deviations = np.sqrt((np.where(is_known, values - means, 0) ** 2).sum(axis=0) / counts.clip(1))
    is_enough = counts >= FEWEST_FRAMES
    return np.where(is_enough, means, np.inf), np.where(is_enough, deviations, np.inf)
