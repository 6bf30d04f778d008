"""Find a take's units, up axis and floor from its points.

`sites` is (N, 3): where each point belongs on the neutral body at rest, or None when no layout is known.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..arrays import Array
from ..geometry.vectors import unit
from .take import METRES_PER_UNIT, UP_AXES

SAMPLE_FRAMES = 300
FOOT_HEIGHT = 0.13  # metres; sites below it are on the foot
TRUNK_HALF_WIDTH, TRUNK_HEIGHTS = 0.2, (0.85, 1.48)  # metres, of the sites on the trunk
CUSTOM = {"+Z": 0.15, "+Y": 0.1, "+X": 0.05}  # the head start of the up axes that labs really use
LOWEST_MARKER = 0.025  # metres from the floor to a typical toe marker
MARKER_RADIUS = 0.007
RESTING, REST_SECONDS = 0.06, 0.08  # m/s, over these seconds
SPOT, SPOT_NOISE, FEWEST_SPOTS = 0.2, 0.008, 12  # metres: the squares of floor that count once, and their scatter
USUAL_TILT, STEEPEST, LEAST_RISE = 0.008, 0.035, 0.005  # slopes, and metres over the floor that was walked on


def find_units(points: Array, declared: str, sites: Array | None) -> str:
    """The declared units if they make a person of believable size, and otherwise the ones that do."""
    sample = _sample(points)
    with _gaps_allowed():
        if sites is None:
            size = np.nanmedian(np.linalg.norm(sample - np.nanmedian(sample, axis=1, keepdims=True), axis=-1))
            scale, tolerance, candidates = size / 0.45, 15.0, ["mm", "m", "cm"]  # it may be a face, or a crowd
        else:
            apart = np.linalg.norm(sites[:, None] - sites, axis=-1)
            neighbours = apart.argsort(axis=1)[:, 1:5]  # which keep their distance in any pose
            observed = np.linalg.norm(sample[:, :, None] - sample[:, neighbours], axis=-1)
            scale = np.nanmedian(observed / np.take_along_axis(apart, neighbours, axis=1).clip(0.01))
            tolerance, candidates = 2.0, list(METRES_PER_UNIT)
    if not scale > 0:
        return declared or "mm"
    misfit = {name: abs(np.log(scale * metres)) for name, metres in METRES_PER_UNIT.items()}
    return declared if declared and misfit[declared] < np.log(tolerance) else min(candidates, key=misfit.__getitem__)


def find_up(points: Array, sites: Array | None) -> str:
    """The axis along which (F, N, 3) points in metres stand upright and keep touching a floor."""
    sample = _sample(points)
    seen = np.isfinite(sample[..., 0])
    with _gaps_allowed():
        centred = np.nan_to_num(sample - np.nanmean(sample, axis=1, keepdims=True))
        if sites is None:
            spread = np.sqrt((centred**2).sum(axis=1))
            upright = np.tile(unit(spread).mean(axis=0), (2, 1))
        else:
            towards_head = unit(np.einsum("fn,fna->fa", seen * sites[:, 2], centred)).mean(axis=0)
            upright = np.array([towards_head, -towards_head])
        scores, lowest_tenth = {}, max(2, round(seen.sum(axis=1).mean() / 10))
        for name, axes in UP_AXES.items():
            lowest = np.sort(sample @ axes[2], axis=1)[:, :lowest_tenth]
            floor = np.percentile(lowest[:, 0], 10)
            touching = np.exp(-np.abs(lowest - floor) / 0.04)
            # Holding still, lying looks like standing. Then only a floor at zero on a usual axis tells them apart.
            usual_floor = name in ("+Z", "+Y") and touching[:, 0].mean() > 0.4 and -0.01 < floor < 0.07
            standing = upright["+-".index(name[0]), "XYZ".index(name[1])]
            scores[name] = standing + np.nanmean(touching) + 1.1 * usual_floor + CUSTOM.get(name, 0)
    return max(scores, key=scores.__getitem__)


def is_mirrored(points: Array, sites: Array) -> bool:
    """Whether a reflection fits the trunk in (F, N, 3) points far better than a rotation does."""
    trunk = (
        (np.abs(sites[:, 0]) < TRUNK_HALF_WIDTH) & (sites[:, 2] > TRUNK_HEIGHTS[0]) & (sites[:, 2] < TRUNK_HEIGHTS[1])
    )
    sample = _sample(points)[:, trunk]
    sample = sample[np.isfinite(sample[..., 0]).sum(axis=1) >= 6]
    if not len(sample):
        return False
    centred = np.nan_to_num(sample - np.nanmean(sample, axis=1, keepdims=True))
    own = np.where(np.isfinite(sample), sites[trunk], np.nan)
    own = np.nan_to_num(own - np.nanmean(own, axis=1, keepdims=True))
    cross = centred.swapaxes(1, 2) @ own
    spans = np.linalg.svd(cross, compute_uv=False)
    best = (centred**2 + own**2).sum(axis=(1, 2)) - 2 * spans.sum(axis=1)
    return bool(((np.linalg.det(cross) < 0) & (4 * spans[:, 2] > 2 * best)).mean() > 0.8)


def find_floor(heights: Array, sites: Array | None) -> float:
    """The floor under (F, N) heights in metres, to a centimetre or two; calibration then finds it by the soles."""
    sample = _sample(heights)
    with _gaps_allowed():
        if sites is None:
            return float(np.percentile(np.nanmin(sample, axis=1), 20) - LOWEST_MARKER)
        above_site = sample - sites[:, 2]
        feet = above_site[:, sites[:, 2] < FOOT_HEIGHT]
        if np.isfinite(feet).any():
            return float(np.nanmedian(np.nanpercentile(feet, 15, axis=0)))
        standing = float(np.nanmedian(above_site))
        return 0.0 if -0.7 < standing < 0.3 else standing  # without feet, zero is believed if one could sit there


def sunken_markers(heights: Array) -> float:
    """The metres by which a floor at zero is too high for (F, N) markers that lie on it. Deeper ones are off it."""
    with _gaps_allowed():
        depth = MARKER_RADIUS - float(np.percentile(np.nanmin(_sample(heights), axis=1), 10))
    return depth if MARKER_RADIUS < depth < 0.05 else 0.0


def find_tilt(points: Array, sites: Array, rate: float) -> tuple[float, float]:
    """The floor's slopes along X and Y, from where the feet's markers rest among (F, N, 3) upright metres.

    Each marker has a height of its own. A floor counts as level unless the feet show plainly that it is not.
    """
    feet = points[:: max(1, round(rate * REST_SECONDS)), sites[:, 2] < FOOT_HEIGHT].astype(float)
    frames, markers = np.nonzero(np.linalg.norm(np.diff(feet, axis=0), axis=2) < RESTING * REST_SECONDS)
    places = feet[frames, markers]
    spots = np.unique(np.c_[markers, (places[:, :2] / SPOT).round()] @ (2.0**40, 2.0**20, 1), return_inverse=True)[1]
    order = np.lexsort((places[:, 2], spots))
    counts = np.bincount(spots)
    chosen = order[counts.cumsum() - counts + counts // 3]
    if len(chosen) < FEWEST_SPOTS:
        return 0.0, 0.0
    places, own = places[chosen], np.eye(feet.shape[1])[markers[chosen]]
    rows, weights = np.c_[places[:, :2] - places[:, :2].mean(axis=0), own], np.ones(len(places))
    prior = np.diag([(SPOT_NOISE / USUAL_TILT) ** 2] * 2 + [1e-6] * own.shape[1])
    for scale in np.geomspace(0.05, 0.003, 12):
        found = np.linalg.solve(rows.T * weights @ rows + prior, rows.T * weights @ places[:, 2])
        weights = 1 / (1 + ((rows @ found - places[:, 2]) / scale) ** 2)
    plain = np.ptp(rows[:, :2] @ found[:2]) > LEAST_RISE and np.hypot(*found[:2]) < STEEPEST and weights.mean() > 0.4
    return (round(float(found[0]), 5), round(float(found[1]), 5)) if plain else (0.0, 0.0)


def _sample(values: Array) -> Array:
    """Evenly spread frames, among those that show at least half of what the fullest does."""
    counts = np.isfinite(values.reshape(*values.shape[:2], -1)[..., 0]).sum(axis=1)
    full = np.flatnonzero(counts >= counts.max() / 2)
    return values[full[:: -(-len(full) // SAMPLE_FRAMES)]].astype(float)


@contextmanager
def _gaps_allowed() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
