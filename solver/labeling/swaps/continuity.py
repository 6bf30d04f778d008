"""Tell where two labels may have changed places, from how their points go on. No marker leaps to another's course."""

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length

JUMP = 0.03  # metres from where a marker was and from where it was heading, beyond which it has left its course
LANDING_RATIO = 2  # how many times nearer than to its own it must land to another's course, to be on that
JITTER = 0.01  # metres by which a marker may leave its course at any rate
SPEED = 1.5  # m/s at which it may do so while it is unseen


def find_jumps(points: Array) -> tuple[Array, Array]:
    """Return the (J,) frames and (J,) markers at which (F, K, 3) metres leave their courses."""
    frames, markers = np.nonzero(length(np.diff(points, axis=0)) > JUMP)
    frames += 1
    is_jump = _misses(points, frames - 1, markers, frames, markers) > JUMP
    return frames[is_jump], markers[is_jump]


def jump_swaps(points: Array, frames: Array, markers: Array) -> list[Array]:
    """Return, for each frame in which any of these jumps land on each other's courses, the swap of those pairs."""
    swaps = []
    starts = np.flatnonzero(np.diff(frames, prepend=-1))
    for frame, jumpers in zip(frames[starts], np.split(markers, starts[1:])):
        if len(jumpers) < 2:
            continue
        misses = _misses(points, frame - 1, jumpers[:, None], frame, jumpers)
        landings = misses.argmin(axis=1)
        has_landed = LANDING_RATIO * misses.min(axis=1) < misses.diagonal()
        numbers = np.arange(len(jumpers))
        is_first_of_pair = (landings[landings] == numbers) & (numbers < landings) & has_landed & has_landed[landings]
        if is_first_of_pair.any():
            swaps.append(np.column_stack([jumpers, jumpers[landings]])[is_first_of_pair])
    return swaps


def switch_costs(points: Array, swap: Array, frames: Array, rate: float) -> Array:
    """Return the (B,) mean cost to a swap's pairs of changing places just before each of these frames.

    cost = log((miss of the other's point + slack) / (miss of its own next point + slack))

    A miss is from a marker's course, and the slack grows with the time for which it is unseen. So the cost is high
    along unbroken tracks, near zero in a long gap or where two tracks meet, and negative where it undoes a jump. A
    pair has the higher of its two costs: a point that merely lands near a hidden marker gains nothing.
    """
    tracks = points[:, swap.ravel()]
    own = np.arange(swap.size)
    seen = np.isfinite(tracks[..., 0])
    rows = np.arange(len(tracks))[:, None]
    before = np.maximum.accumulate(np.where(seen, rows, 0))[(frames - 1).clip(0)]
    after = np.minimum.accumulate(np.where(seen, rows, len(tracks) - 1)[::-1])[::-1][frames]

    def log_misses(successors: Array) -> Array:
        misses = _misses(tracks, before, own, after[:, successors], successors)
        return np.log(misses + JITTER + SPEED * (after[:, successors] - before) / rate)

    costs = np.nan_to_num(log_misses(own ^ 1) - log_misses(own))  # a track that has not begun costs nothing
    return costs.reshape(len(frames), -1, 2).max(axis=2).mean(axis=1)


def _misses(points: Array, frames: Array, markers: Array, later_frames: Array, later_markers: Array) -> Array:
    """Return the metres from later points to where markers were, or were heading if that is nearer. All broadcast.

    The velocity alone would not do, as it is false just after a jump.
    """
    places = points[frames, markers]
    velocities = places - points[np.maximum(frames - 1, 0), markers]
    steps = points[later_frames, later_markers] - places
    elapsed = np.asarray(later_frames - frames)[..., None]
    return np.fmin(length(steps), length(steps - elapsed * velocities))
