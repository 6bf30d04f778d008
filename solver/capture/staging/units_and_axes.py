"""Find a take's units, up axis, tilt and floor from its points, as files often state them wrongly or not at all.

`sites` is (N, 3) metres: where each point belongs on the neutral body at rest, or None when no layout is known.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...arrays import Array
from ...geometry.vectors import unit
from ..take import METRES_PER_UNIT, UP_AXES
from .trunk_up import is_on_core, up_by_trunk

SAMPLE_FRAMES = 300  # at most; each estimate is a robust average, so more frames mostly cost time
FOOT_HEIGHT = 0.13  # metres; sites below it are on the foot

# Units
BODY_RADIUS = 0.45  # metres from the middle of a person's markers to a typical one
NEIGHBOURS = 4  # the nearest sites, which keep their distance in any pose
SHORTEST_SPACING = 0.01  # metres that two sites count as being apart, so that coincident ones divide by no zero
SIZE_TOLERANCE = 2.0  # the factor by which a performer may be off in size before the declared units are overruled
UNLABELLED_SIZE_TOLERANCE = 15.0  # the same for unknown points, which may be a face or a crowd
COMMON_UNITS = ("mm", "m", "cm")  # the size of unknown points is too rough to tell inches or decimetres from these

# The up axis. The score for standing upright is at most 1, and so is that for touching the floor.
UP_PRIOR = {"+Z": 0.15, "+Y": 0.1, "+X": 0.05}  # the head start of the up axes that labs really use
LOWEST_ONE_IN = 10  # so many markers have one among them that should be near the floor
FLOOR_PERCENTILE = 10  # of the lowest marker's heights: low enough for a take with jumps, and above stray points
TOUCH_DISTANCE = 0.04  # metres off the floor at which a marker's score for touching it has fallen to 1/e
USUAL_UP_AXES = ("+Z", "+Y")
USUAL_FLOOR_HEIGHTS = (-0.01, 0.07)  # metres; the lowest marker rests between these if the floor is at zero
USUAL_FLOOR_TOUCH = 0.4  # the mean score for touching that the lowest marker must pass, for its height to be a floor
USUAL_FLOOR_BONUS = 1.1  # above 1, so that it outweighs the whole score for standing upright
# Someone on a bicycle or a treadmill gets that bonus too, or else a wall of the room that is at zero would.
HIGHEST_PEDAL = 0.4  # metres over the floor, of the lowest marker
LEAST_UPRIGHT = 0.8  # of the score for standing upright
LEG_REACH = 0.35  # metres over the lowest marker, within which markers are taken to be on the lower legs
LEAST_STEP_HEIGHT = 0.08  # metres by which those rise and fall; the legs of someone who lies do not move so

# Mirroring, which is judged by the trunk because that is nearly rigid
TRUNK_HALF_WIDTH = 0.2  # metres
TRUNK_BOTTOM = 0.85  # metres
TRUNK_TOP = 1.48  # metres
FEWEST_TRUNK_MARKERS = 6  # in a frame; any three fit their mirror image, and a few more nearly do
MIRROR_MARGIN = 2  # times a reflection's squared error, by which a rotation's must exceed it
MIRRORED_SHARE = 0.8  # of the frames, so that some with swapped labels decide nothing

# The floor
LOWEST_MARKER = 0.025  # metres from the floor to a typical toe marker
LOWEST_MARKER_PERCENTILE = 20  # of the lowest marker's heights, at which it is taken to be on a planted foot
PLANTED_PERCENTILE = 15  # of one foot marker's heights, at which that foot is taken to be planted
BELIEVABLE_FLOORS = (-0.7, 0.3)  # metres; a body that stands between these could sit or stand on a floor at zero
MARKER_RADIUS = 0.007  # metres, which is the height of a marker that lies on the floor
DEEPEST_SUNKEN = 0.05  # metres; a marker that is further below the floor is not lying on it

# The tilt
RESTING_SPEED = 0.06  # m/s; a foot's marker that is slower is taken to rest on the floor
RESTING_SECONDS = 0.08  # over which that speed is measured, to keep noise out of it
CELL_SIZE = 0.2  # metres; a marker counts once in each square of floor, however long it rests there
FEWEST_SAMPLES = 12  # of resting markers, as each marker's own height is an unknown too
SAMPLE_SIGMA = 0.008  # metres: the standard deviation of a resting marker's height
TILT_SIGMA = 0.008  # metres per metre: the standard deviation of the prior on the slopes
HEIGHT_RIDGE = 1e-6  # keeps the equations regular where a marker never rests
CAUCHY_SCALES = np.geomspace(0.05, 0.003, 12)  # metres, one for each iteration: from most samples to the flat feet only
LEAST_RISE = 0.005  # metres over the floor that was walked on; less is not told from level
STEEPEST = 0.035  # metres per metre, or 2°; a steeper fit is not taken for an error of the cameras' calibration
LEAST_MEAN_WEIGHT = 0.4  # below it, too many samples are off the plane for it to be the floor
TILT_DECIMALS = 5


def find_units(points: Array, declared: str, sites: Array | None) -> str:
    """Return the declared units if they give the (F, N, 3) points a believable size, and otherwise those that do."""
    if sites is None:
        return units_by_extent(points, declared)
    with _gaps_allowed():
        scale = _scale_by_neighbours(_sample_frames(points), sites)
    return _likeliest_units(scale, declared, SIZE_TOLERANCE, list(METRES_PER_UNIT))


def units_by_extent(points: Array, declared: str) -> str:
    """Return the units of (F, N, 3) points of which nothing is known but that they are mostly on people."""
    with _gaps_allowed():
        scale = _scale_by_radius(_sample_frames(points))
    return _likeliest_units(scale, declared, UNLABELLED_SIZE_TOLERANCE, list(COMMON_UNITS))


def _likeliest_units(scale: float, declared: str, tolerance: float, candidates: list[str]) -> str:
    """With s the `scale`, which is the file's units in a metre, the misfit of a unit of m metres is |log(s m)|."""
    if not scale > 0:
        return declared or "mm"
    misfits = {name: abs(np.log(scale * metres)) for name, metres in METRES_PER_UNIT.items()}
    if declared and misfits[declared] < np.log(tolerance):
        return declared
    return min(candidates, key=lambda name: misfits[name])


def _scale_by_radius(points: Array) -> float:
    """Return the file's units in a metre, from the points' median distance to their middle."""
    middles = np.nanmedian(points, axis=1, keepdims=True)
    return np.nanmedian(np.linalg.norm(points - middles, axis=-1)) / BODY_RADIUS


def _scale_by_neighbours(points: Array, sites: Array) -> float:
    """Return the file's units in a metre, as the median ratio of neighbouring markers' distances to their sites'."""
    site_distances = np.linalg.norm(sites[:, None] - sites, axis=-1)
    neighbours = site_distances.argsort(axis=1)[:, 1 : 1 + NEIGHBOURS]
    expected = np.take_along_axis(site_distances, neighbours, axis=1).clip(SHORTEST_SPACING)
    observed = np.linalg.norm(points[:, :, None] - points[:, neighbours], axis=-1)
    return np.nanmedian(observed / expected)


def find_up(points: Array, sites: Array | None) -> str:
    """Return the key of UP_AXES along which (F, N, 3) points in metres stand upright and keep touching a floor.

    score = upright + mean exp(−|h − floor| / TOUCH_DISTANCE) + bonus + prior

    h is the height of each of a frame's lowest markers, and the floor is a low percentile of the very lowest's. Someone
    who lies still looks like someone who stands. Then only the bonus, for a floor at zero on a usual axis, decides.
    Where the sites show that no marker is on a foot, the trunk decides in place of all this.
    """
    sample = _sample_frames(points)
    if sites is not None and sites[:, 2].min() >= FOOT_HEIGHT and (by_trunk := up_by_trunk(sample, sites)):
        return by_trunk
    seen = np.isfinite(sample[..., 0])
    lowest_count = max(2, round(seen.sum(axis=1).mean() / LOWEST_ONE_IN))
    scores = {}
    with _gaps_allowed():
        upright = _upright_scores(sample, seen, sites)
        for name, (_, _, up) in UP_AXES.items():
            lowest = np.sort(sample @ up, axis=1)[:, :lowest_count]
            floor = np.percentile(lowest[:, 0], FLOOR_PERCENTILE)
            touching = np.exp(-np.abs(lowest - floor) / TOUCH_DISTANCE)
            score = upright[name] + np.nanmean(touching)
            is_at_zero = USUAL_FLOOR_HEIGHTS[0] < floor < USUAL_FLOOR_HEIGHTS[1]
            is_on_floor = is_at_zero and touching[:, 0].mean() > USUAL_FLOOR_TOUCH
            is_raised = upright[name] > LEAST_UPRIGHT and _steps_above_zero(sample @ up, floor)
            if name in USUAL_UP_AXES and (is_on_floor or is_raised):
                score += USUAL_FLOOR_BONUS
            scores[name] = score + UP_PRIOR.get(name, 0)
    return max(scores, key=lambda name: scores[name])


def _steps_above_zero(heights: Array, lowest: float) -> bool:
    """Say whether the legs step or pedal a little above zero, from (F, N) heights and the lowest that they reach."""
    legs = heights[:, np.nanmedian(heights, axis=0) < lowest + LEG_REACH]
    rises = np.nanmax(legs, axis=0) - np.nanmin(legs, axis=0)
    return bool(USUAL_FLOOR_HEIGHTS[0] < lowest < HIGHEST_PEDAL and np.median(rises) > LEAST_STEP_HEIGHT)


def _upright_scores(points: Array, seen: Array, sites: Array | None) -> dict[str, float]:
    """Return, for each up axis, the mean cosine between it and the body's long axis.

    With sites, the long axis is the covariance of the points with their sites' heights, which points to the head.
    Without, it is the points' extent along each of the file's axes, which cannot tell the head from the feet.
    """
    centred = _centred(points)
    if sites is None:
        extents = unit(np.sqrt((centred**2).sum(axis=1))).mean(axis=0)
        return {name: extents @ np.abs(up) for name, (_, _, up) in UP_AXES.items()}
    site_heights = np.where(seen, sites[:, 2], 0)
    towards_head = unit(np.einsum("fn,fna->fa", site_heights, centred)).mean(axis=0)
    return {name: towards_head @ up for name, (_, _, up) in UP_AXES.items()}


def is_mirrored(points: Array, sites: Array) -> bool:
    """Say whether a reflection fits the trunk's sites to (F, N, 3) points in metres far better than a rotation does.

    This is the orthogonal Procrustes problem. Let σ₁ ≥ σ₂ ≥ σ₃ be the singular values of the cross-covariance H of the
    centred points p and sites s. The best orthogonal map leaves the squared error

    E = Σ ‖p‖² + Σ ‖s‖² − 2 (σ₁ + σ₂ + σ₃).

    It is a reflection if det H < 0, and the best rotation then leaves E + 4 σ₃.
    """
    on_trunk = (np.abs(sites[:, 0]) < TRUNK_HALF_WIDTH) & (sites[:, 2] > TRUNK_BOTTOM) & (sites[:, 2] < TRUNK_TOP)
    trunk = _sample_frames(points)[:, on_trunk]
    trunk = trunk[np.isfinite(trunk[..., 0]).sum(axis=1) >= FEWEST_TRUNK_MARKERS]
    if not len(trunk):
        return False
    centred_points = _centred(trunk)
    centred_sites = _centred(np.where(np.isfinite(trunk), sites[on_trunk], np.nan))
    cross_covariance = centred_points.swapaxes(1, 2) @ centred_sites
    singular_values = np.linalg.svd(cross_covariance, compute_uv=False)
    least_error = (centred_points**2 + centred_sites**2).sum(axis=(1, 2)) - 2 * singular_values.sum(axis=1)
    is_reflection = np.linalg.det(cross_covariance) < 0
    is_clear = 4 * singular_values[:, 2] > MIRROR_MARGIN * least_error
    return bool((is_reflection & is_clear).mean() > MIRRORED_SHARE)


def find_floor(heights: Array, sites: Array | None) -> float:
    """Return the floor under (F, N) heights in metres, to a centimetre or two. Calibration refines it by the soles.

    floor = median over the feet's markers of a low percentile of (height − the site's height)

    Without sites, the lowest marker is taken for a toe's. Without feet, a floor at zero is believed if it could be one.
    """
    sample = _sample_frames(heights)
    with _gaps_allowed():
        if sites is None:
            lowest = np.nanmin(sample, axis=1)
            return float(np.percentile(lowest, LOWEST_MARKER_PERCENTILE) - LOWEST_MARKER)
        implied_floors = sample - sites[:, 2]
        by_feet = implied_floors[:, sites[:, 2] < FOOT_HEIGHT]
        if np.isfinite(by_feet).any():
            return float(np.nanmedian(np.nanpercentile(by_feet, PLANTED_PERCENTILE, axis=0)))
        by_core = implied_floors[:, is_on_core(sites)]  # an arm may be anywhere
        if_standing = float(np.nanmedian(by_core if np.isfinite(by_core).any() else implied_floors))
    return 0.0 if BELIEVABLE_FLOORS[0] < if_standing < BELIEVABLE_FLOORS[1] else if_standing


def sunken_depth(heights: Array) -> float:
    """Return the metres by which a floor at zero is too high for markers that lie on it, from their (F, N) heights."""
    with _gaps_allowed():
        lowest = np.nanmin(_sample_frames(heights), axis=1)
        depth = MARKER_RADIUS - float(np.percentile(lowest, FLOOR_PERCENTILE))
    return depth if MARKER_RADIUS < depth < DEEPEST_SUNKEN else 0.0


def find_tilt(points: Array, sites: Array, rate: float) -> tuple[float, float]:
    """Return the floor's slopes along X and Y, from where the feet's markers rest among (F, N, 3) metres with Z up.

    A floor counts as level unless the feet show plainly that it is not.
    """
    stride = max(1, round(rate * RESTING_SECONDS))
    feet = points[::stride, sites[:, 2] < FOOT_HEIGHT].astype(float)
    places, markers = _resting_samples(feet)
    if len(places) < FEWEST_SAMPLES:
        return 0.0, 0.0
    horizontal = places[:, :2] - places[:, :2].mean(axis=0)
    marker_indicators = np.eye(feet.shape[1])[markers]
    slopes, weights = _fit_plane(horizontal, marker_indicators, places[:, 2])

    rise = np.ptp(horizontal @ slopes)
    if rise > LEAST_RISE and np.hypot(*slopes) < STEEPEST and weights.mean() > LEAST_MEAN_WEIGHT:
        return round(float(slopes[0]), TILT_DECIMALS), round(float(slopes[1]), TILT_DECIMALS)
    return 0.0, 0.0


def _resting_samples(feet: Array) -> tuple[Array, Array]:
    """Return (K, 3) places where the (F, M, 3) markers rest, one for each marker and cell, and their (K,) markers.

    Each is the one a third of the way up its cell's heights, since a heel that rests may also be raised.
    """
    travel = np.linalg.norm(np.diff(feet, axis=0), axis=2)
    frames, markers = np.nonzero(travel < RESTING_SPEED * RESTING_SECONDS)
    places = feet[frames, markers]

    cells = (places[:, :2] / CELL_SIZE).round()
    keys = np.c_[markers, cells] @ (2.0**40, 2.0**20, 1)  # one number sorts faster than a row of three
    _, groups = np.unique(keys, return_inverse=True)
    by_group_then_height = np.lexsort((places[:, 2], groups))
    group_sizes = np.bincount(groups)
    group_starts = group_sizes.cumsum() - group_sizes
    chosen = by_group_then_height[group_starts + group_sizes // 3]
    return places[chosen], markers[chosen]


def _fit_plane(horizontal: Array, marker_indicators: Array, heights: Array) -> tuple[Array, Array]:
    """Fit a plane to K samples by iteratively reweighted least squares. Return its (2,) slopes and the (K,) weights.

    cost = Σₖ wₖ rₖ² + (SAMPLE_SIGMA / TILT_SIGMA)² ‖a‖²,    rₖ = a · xₖ + b[marker of k] − zₖ

    a is the slopes, x the (K, 2) `horizontal` places and z their `heights`. b is each marker's height over the floor,
    which the (K, M) one-hot `marker_indicators` pick. The weights are Cauchy's, w = 1 / (1 + (r / c)²), and their scale
    c shrinks from one iteration to the next.
    """
    design = np.c_[horizontal, marker_indicators]
    slope_prior = (SAMPLE_SIGMA / TILT_SIGMA) ** 2
    prior = np.diag([slope_prior, slope_prior] + [HEIGHT_RIDGE] * marker_indicators.shape[1])
    weights = np.ones(len(heights))
    for scale in CAUCHY_SCALES:
        weighted = design.T * weights
        solution = np.linalg.solve(weighted @ design + prior, weighted @ heights)
        residuals = design @ solution - heights
        weights = 1 / (1 + (residuals / scale) ** 2)
    return solution[:2], weights


def _sample_frames(values: Array) -> Array:
    """Return evenly spaced frames of (F, N, ...) values, among those that show at least half as many as the fullest."""
    first_coordinates = values.reshape(*values.shape[:2], -1)[..., 0]
    seen_counts = np.isfinite(first_coordinates).sum(axis=1)
    full_frames = np.flatnonzero(seen_counts >= seen_counts.max() / 2)
    stride = math.ceil(len(full_frames) / SAMPLE_FRAMES)
    return values[full_frames[::stride]].astype(float)


def _centred(points: Array) -> Array:
    """Return (F, N, 3) points about each frame's mean. A gap becomes zero, so that it adds nothing to a sum."""
    return np.nan_to_num(points - np.nanmean(points, axis=1, keepdims=True))


@contextmanager
def _gaps_allowed() -> Iterator[None]:
    """Silence numpy's warnings about a mean or a median of nothing but NaN."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
