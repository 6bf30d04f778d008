"""Find the correction by Gauss-Newton steps on all knots of a window at once.

cost = Σ ‖x / σ‖² / 2 + Σ ‖τ² ẍ / σ‖² / 2 + the terms

x is the correction at a knot, σ how readily each degree of freedom gives way, and τ its easing. Only the correction is
smoothed, so the performer's own quick motion is kept. The normal equations are banded, and solved by Cholesky's method.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from ...arrays import Array
from ...geometry.filters import distances_to_nearest, envelope, smoothed
from ...runtime.progress_shares import Advance, share_of, unwatched
from ...runtime.threads import counter, in_threads
from ..puppet import Pose
from .banded_equations import BandedEquations, stacked
from .joint_space import TRANSLATIONS, JointSpace
from .residuals import Residuals, Term

KNOT_RATE = 24  # a second; a correction holds nothing quicker
WINDOW = 360  # knots, which bounds the memory
LOOKAHEAD = 24  # knots at a window's end that the next one solves again, knowing what follows
HELD = 2  # knots that stay on each side of those that are solved, so that the speed carries over

# The radians or metres that each step may move any joint. The linearisation holds within the first, and the last ones
# settle what flips between two nearest surfaces.
TRUST_RADII = (0.45, 0.45, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.035, 0.02)
DAMPING = 0.1  # of each step, as a share of the prior
WHOLE_STEPS = 3  # that all knots of a window take
NEIGHBOURS = 6  # knots on each side of one that has not settled, which go on with it
UNSETTLED_SHARE = 0.75  # of a window's remaining work that is left after each step, as its progress is shown
HOLDING = 1e12  # the damping of a knot that may not move
SHORTENING_REACH = 3  # knots
SETTLED_STEP = 0.018  # radians or metres; what is left after a step so small is far smaller still
BOUND_STIFFNESS = 3e3  # per radian², on a correction that is past its bound

DRIFT_WEIGHT = 30.0  # per metre² and unit of force; a joint with a lever under about 5 cm then leaves a drift alone
HIPS_DRIFT_SIGMA = 0.04  # metres; between knots the limbs correct most of a drift, and the hips stay smooth
LARGEST_DRIFT = 0.03  # metres or radians; a larger one is a jump in the target, and is not followed
DRIFT_EASING = 0.005  # seconds, so that a contact which sets in between knots makes no tick
LARGEST_DRIFT_STEP = 0.1  # radians
BATCH = 512  # samples whose drifts are removed at once


def knots_of(count: int, rate: float) -> Array:
    """Return the (K,) samples at which the correction is solved. They include the first and the last."""
    intervals = int(np.ceil((count - 1) / max(1, round(rate / KNOT_RATE))))
    intervals = max(intervals, min(2, count - 1))  # a spline needs three knots
    return np.linspace(0, count - 1, intervals + 1).round().astype(int)


def solve_knots(
    space: JointSpace,
    reference: Pose,
    terms: Sequence[Term],
    rate: float,
    start: Array | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Array:
    """Return the (K, D) corrections at the knots, beginning from `start` or from zero."""
    knots = knots_of(len(reference.hips), rate)
    corrections = np.zeros((len(knots), len(space.sigmas))) if start is None else start.copy()
    knot_rate = rate * (len(knots) - 1) / max(knots[-1], 1)
    first = 0
    before = 0.0  # the share of the knots that earlier windows solved
    while True:
        window = slice(first, first + WINDOW)
        held = HELD if first else 0
        solved = min(1, window.stop / len(knots))
        advance = share_of(progress, before, solved)
        _solve_window(space, reference, terms, knots[window], knot_rate, corrections[window], held, advance)
        progress(solved)
        before = solved
        if window.stop >= len(knots):
            return corrections
        first = window.stop - LOOKAHEAD - HELD


def in_every_sample(
    space: JointSpace,
    reference: Pose,
    terms: Sequence[Term],
    rate: float,
    at_knots: Array,
    advance: Advance = unwatched,
) -> Pose:
    """Return the reference with its (K, D) corrections interpolated.

    Between knots a contact would drift, since the performer moves on. One small step in each sample takes that out.
    """
    count = len(reference.hips)
    knots = knots_of(count, rate)
    if len(knots) == count:
        return space.corrected(reference, at_knots)
    corrections = Akima1DInterpolator(knots, at_knots, method="makima")(np.arange(count))
    variances = space.sigmas**2
    variances[:TRANSLATIONS] = HIPS_DRIFT_SIGMA**2

    def steps_between(own_knots: Array) -> Array:
        """Return the steps from the first of those knots to the sample before the last."""
        samples = np.arange(own_knots[0], own_knots[-1] + 1)
        posed = space.posed(_at(reference, samples), corrections[samples], samples)
        drifts = [drift for term in terms for drift in term.drifts(posed, own_knots - samples[0])]
        steps = _least_steps(drifts, len(samples), variances)[:-1]
        tick()
        return steps

    per_batch = max(1, BATCH // knots[1])
    batches = [knots[first : first + per_batch + 1] for first in range(0, len(knots) - 1, per_batch)]
    tick = counter(len(batches), advance)
    steps = np.concatenate([*in_threads(steps_between, batches), np.zeros_like(at_knots[-1:])])
    return space.corrected(reference, corrections + smoothed(steps, DRIFT_EASING * rate))


def _at(pose: Pose, samples: Array) -> Pose:
    return Pose(pose.puppet, np.asfortranarray(pose.turns[samples]), pose.hips[samples])


def _solve_window(
    space: JointSpace,
    reference: Pose,
    terms: Sequence[Term],
    samples: Array,
    knot_rate: float,
    corrections: Array,
    held: int,
    advance: Advance,
) -> None:
    """Improve the (K, D) corrections at the (K,) samples in place, except for the first `held`.

    Most knots settle within a few steps. The later steps go only to those that have not, and to their neighbours.
    """
    lower, upper = space.bounds(_at(reference, samples))
    precisions = space.sigmas**-2
    stiffnesses = precisions * (space.easings * knot_rate) ** 4
    may_move = np.arange(len(samples)) >= held
    is_free = may_move
    for number, radius in enumerate(TRUST_RADII, 1):
        rows = np.flatnonzero(_widened(is_free, HELD))
        current = corrections[rows]
        posed = space.posed(_at(reference, samples[rows]), current, samples[rows])
        equations = BandedEquations([each for term in terms for each in term.residuals(posed)], current.shape)
        equations.add_diagonal(precisions, current)
        equations.add_diagonal(DAMPING * precisions + HOLDING * ~is_free[rows, None], 0)
        equations.add_acceleration(stiffnesses, current)
        equations.add_end_speeds(stiffnesses, current)
        excess = current - current.clip(lower[rows], upper[rows])
        equations.add_diagonal(BOUND_STIFFNESS * (excess != 0), excess)

        step = equations.solve() * is_free[rows, None]
        largest = np.abs(step).max(axis=1)
        shortening = envelope(np.maximum(1, largest / radius), SHORTENING_REACH)  # smooth, as the step itself is
        corrections[rows] += step / shortening[:, None]
        is_moving = np.zeros(len(samples), bool)
        is_moving[rows] = largest > SETTLED_STEP
        advance(1 - UNSETTLED_SHARE**number)
        if not is_moving.any():
            return
        if number >= WHOLE_STEPS:
            is_free = may_move & _widened(is_moving, NEIGHBOURS)


def _widened(states: Array, reach: int) -> Array:
    return distances_to_nearest(states[:, None])[:, 0] <= reach


def _least_steps(drifts: Sequence[Residuals], count: int, variances: Array) -> Array:
    """Return the (count, D) least steps that take out the drifts: −Σ Jᵀ (J Σ Jᵀ + W⁻¹)⁻¹ drift."""
    drifts = [replace(each, values=each.values.clip(-LARGEST_DRIFT, LARGEST_DRIFT)) for each in drifts]
    jacobian, values = stacked([(each, each.rows, each.jacobian) for each in drifts], count, len(variances))
    spread = jacobian * variances
    system = spread @ jacobian.swapaxes(1, 2) + np.eye(values.shape[1]) / DRIFT_WEIGHT
    multipliers = np.linalg.solve(system, values[..., None])
    steps = -(multipliers.swapaxes(1, 2) @ spread)[:, 0]
    return steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / LARGEST_DRIFT_STEP)
