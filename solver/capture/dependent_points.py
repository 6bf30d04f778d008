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
from itertools import combinations

import numpy as np

from ..arrays import Array
from ..geometry.vectors import length

FEWEST_FRAMES = 16  # that show a point with its neighbours; in fewer, anything may be constant by chance
MOST_POINTS = 250  # the best seen; the work grows with their square
NEIGHBOURS = 6
MOST_IN_ORIGIN = 4  # as in a pelvis, or on a cluster's plate
NEARNESS = 0.01  # the variation in distance that counts as much as a unit of distance, in choosing neighbours
LOOSEST_NEIGHBOUR = 0.015  # metres of variation in distance, beyond which two points are on different parts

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


def find_dependents(points: Array, order: Sequence[int], suspects: Collection[int]) -> Dependents:
    """Return those of `suspects` that follow from earlier ones, among the columns `order` of (S, N, 3) metres.

    The S frames are a few dozen, spread over the take. A relation can be solved for any of its points, so the order
    says which are taken for the measured ones.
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
    is_solid = variations < min(EXACT, tolerance)

    redundant = set()
    attached = set()
    for number, column in enumerate(columns):
        if column not in suspects:
            continue
        neighbours = np.argsort(variations[number, :number] + NEARNESS * distances[number, :number])[:NEIGHBOURS]
        nearest = np.argsort(distances[number, :number])[:NEIGHBOURS]
        point = sample[:, number]
        if _is_projected(point, sample[:, nearest], min(EXACT, tolerance)):
            redundant.add(column)
            continue
        # A rigid body that software has solved is exact within itself, so its points say nothing of each other.
        in_one_body = is_solid[number] & (is_solid[number] & is_solid).any(axis=1)
        neighbours = neighbours[~in_one_body[neighbours] & np.isfinite(variations[number, neighbours])]
        if _is_affine(point, sample[:, neighbours], tolerance):
            redundant.add(column)
        elif _is_attached(point, sample[:, neighbours[variations[number, neighbours] < LOOSEST_NEIGHBOUR]], tolerance):
            attached.add(column)
    return Dependents(frozenset(redundant), frozenset(attached))


def _is_projected(point: Array, others: Array, tolerance: float) -> bool:
    """Say whether an (S, 3) point's offsets from one of (S, M, 3) others lie along one line, while that one moves."""
    offsets = (point[:, None] - others).swapaxes(0, 1)
    counts = np.isfinite(offsets[..., 0]).sum(axis=1)
    across = np.linalg.svd(np.nan_to_num(offsets), compute_uv=False)[:, 1] / np.sqrt(counts.clip(1))
    _, motion = _mean_and_deviation(others)
    return bool(((across < tolerance) & (counts >= FEWEST_FRAMES) & (length(motion) > NOISE_MARGIN * tolerance)).any())


def _is_affine(point: Array, others: Array, tolerance: float) -> bool:
    """Say whether an (S, 3) point is the mean of some of (S, M, 3) others, or a fixed blend of the first few."""
    misses, _ = _mean_and_deviation(length(point[:, None] - _origins(others)))
    if (misses < min(ROUNDED, tolerance)).any():
        return True
    offsets = others[:, :MOST_IN_ORIGIN] - point[:, None]
    offsets = offsets[np.isfinite(offsets).all(axis=(1, 2))]
    if len(offsets) < FEWEST_FRAMES or offsets.shape[1] < 2:
        return False
    # With w₁ = 1 − Σ wᵢ, the blend less the point is d₁ + Σ wᵢ (dᵢ − d₁), for the offsets d.
    first, *rest = offsets.swapaxes(0, 1).reshape(offsets.shape[1], -1)
    design = np.transpose(rest) - first[:, None]
    weights = np.linalg.lstsq(design, -first, rcond=None)[0]
    return bool(np.std(first + design @ weights) < min(EXACT, tolerance) and np.abs(weights).max() < LARGEST_WEIGHT)


def _is_attached(point: Array, others: Array, tolerance: float) -> bool:
    _, variations = _mean_and_deviation(length(point[:, None] - _origins(others)))
    return bool((variations < min(EXACT, tolerance)).any())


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
