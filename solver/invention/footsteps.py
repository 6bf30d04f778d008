"""Plan when unmarked feet step, from the path of the body above them.

The path is cut into supports by optimal partitioning (Jackson et al. 2005). A short support is on one foot, and a long
one is a stand on both. Dynamic programming minimises

    cost = Σ_supports ∫ ‖x(t) − mean x‖² dt + Σ_steps c(t, foot)

x is the place and the heading that the feet should be under. At a steady speed v, supports then last T = (6 c / v²)^⅓,
so c = v² T³ / 6 gives people's usual T. It is least where the body's bounce and sway say that this foot has landed.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.vectors import length
from .gait_signals import trend, velocities

GRAVITY = 9.81  # m/s²
TURNING_RADIUS = 0.45  # metres of travel that a radian of turning counts as
SPEED_SMOOTHING = 0.25  # seconds
LEAST_STEP_COST = 0.015  # m²·s; less would shuffle the feet whenever the body sways
CUE_WEIGHT = 0.5  # of a step's cost, that each cue adds where it is silent, and twice where it speaks against the step
SHORTEST_SUPPORT = 0.22  # seconds
SHORTEST_STAND = 1.1  # seconds; it leaves time for the second foot to arrive, and for the first to leave
SEARCHED_SECONDS = 4.0  # back from each frame, in which a support may start unless it goes on from the frame before


@dataclass(frozen=True)
class Step:
    frame: int  # at which the weight passes to the foot that has just landed
    foot: int  # 0 for the left, and 1 for the right


def usual_step_seconds(speeds: Array, leg: float) -> Array:
    """Return how long a step takes at (F,) m/s, by Alexander's law (1976): stride = 2.3 leg · (v² / g leg)^0.3."""
    speeds = speeds.clip(0.1)
    return 2.3 / 2 * leg * (speeds**2 / (GRAVITY * leg)) ** 0.3 / speeds


def plan_steps(path: Array, timing: Array, siding: Array, leg: float, rate: float) -> list[Step]:
    """Return the steps along an (F, 3) path of X and Y in metres and the heading in radians.

    The (F,) cues are from −1 to 1. `timing` is high where any foot seems to land, and `siding` where the left one does.
    `leg` is the hips' height in standing.
    """
    places = (path - path.mean(axis=0)) * (1, 1, TURNING_RADIUS)
    speeds = length(velocities(trend(places, SPEED_SMOOTHING * rate), rate))
    usual_costs = (speeds**2 * usual_step_seconds(speeds, leg) ** 3 / 6).clip(LEAST_STEP_COST)
    doubts = (1 - timing)[:, None] + 1 - siding[:, None] * (1, -1)
    step_costs = usual_costs[:, None] * (1 + CUE_WEIGHT * doubts) / (1 + CUE_WEIGHT / 2)  # (F, 2)

    count = len(path)
    sums = np.vstack([np.zeros(3), places.cumsum(axis=0)])
    squares = np.r_[0, (places**2).sum(axis=1).cumsum()]
    # By the frame and the foot of a step: the least cost up to and with it, and the step before it.
    costs = np.full((count + 1, 2), np.inf)
    costs[0] = 0
    earlier = np.zeros((count + 1, 2, 2), int)
    shortest = min(count, max(1, round(SHORTEST_SUPPORT * rate)))
    for end in range(shortest, count + 1):
        recent = np.arange(max(0, end - round(SEARCHED_SECONDS * rate) - shortest), end - shortest + 1)
        starts = np.concatenate([earlier[end - 1, :, 0], recent])
        frames = end - starts
        spreads = (squares[end] - squares[starts] - ((sums[end] - sums[starts]) ** 2).sum(axis=1) / frames) / rate
        for foot in (0, 1):
            totals = costs[starts] + spreads[:, None]
            totals[frames < SHORTEST_STAND * rate, foot] = np.inf  # the feet take turns, except after a stand
            best, before = divmod(int(totals.argmin()), 2)
            costs[end, foot] = totals[best, before] + (step_costs[end, foot] if end < count else 0)
            earlier[end, foot] = starts[best], before

    steps = []
    frame, foot = earlier[count, costs[count].argmin()]
    while frame:
        steps.append(Step(int(frame), int(foot)))
        frame, foot = earlier[frame, foot]
    return steps[::-1]
