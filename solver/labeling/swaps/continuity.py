"""Tell where two labels may have changed places, from how their points go on. No marker leaps to another's course."""

import numpy as np

from ...arrays import Array
from ...geometry.vectors import length

JUMP = 0.03  # metres from where a marker was and from where it was heading, beyond which it has left its course
LANDING_RATIO = 2  # how many times nearer than to its own it must land to another's course, to be on that
FURTHEST_LANDING = 0.2  # metres that its own course counts as, if that is further or has ended
JITTER = 0.01  # metres by which a marker may leave its course at any rate
SPEED = 1.5  # m/s at which it may do so while it is unseen


def find_breaks(points: Array) -> Array:
    """Return the (F, K) mask of where (F, K, 3) metres leave their courses, appear or vanish."""
    seen = np.isfinite(points[..., 0])
    is_break = np.diff(seen, axis=0, prepend=seen[:1])
    frames, markers = np.nonzero(length(np.diff(points, axis=0)) > JUMP)
    is_break[frames + 1, markers] = _course_residuals(points, frames, markers, frames + 1, markers) > JUMP
    return is_break


def handover_swaps(points: Array, is_break: Array) -> list[Array]:
    """Return a swap for each frame in which labels that break go on along each other's courses.

    One of a pair may have had no course, as when a point takes the label of a hidden marker.
    """
    seen = np.isfinite(points[..., 0])
    may_hand_over = (is_break[1:] & seen[:-1]).any(axis=1) & (is_break[1:] & seen[1:]).any(axis=1)
    swaps = []
    for frame in np.flatnonzero(may_hand_over & (is_break[1:].sum(axis=1) > 1)):
        markers = np.flatnonzero(is_break[frame + 1])
        residuals = np.nan_to_num(_course_residuals(points, frame, markers[:, None], frame + 1, markers), nan=np.inf)
        heirs = residuals.argmin(axis=1)
        has_heir = LANDING_RATIO * residuals.min(axis=1) < np.minimum(residuals.diagonal(), FURTHEST_LANDING)
        numbers = np.arange(len(markers))
        is_mutual = has_heir[heirs] & (heirs[heirs] == numbers) & (numbers < heirs)
        is_onto_hidden = ~seen[frame, markers[heirs]] & (residuals.argmin(axis=0)[heirs] == numbers)
        is_pair = has_heir & (is_mutual | is_onto_hidden)
        if is_pair.any():
            swaps.append(np.column_stack([markers, markers[heirs]])[is_pair])
    return swaps


def switch_costs(points: Array, swap: Array, frames: Array, rate: float) -> Array:
    """Return the (B,) mean cost to a swap's pairs of changing places just before each of these frames.

    cost = log((residual of the other's point + σ) / (residual of its own next point + σ))

    A residual is from a marker's course, and σ grows with the time for which it is unseen. So the cost is high
    along unbroken tracks, near zero in a long gap or where two tracks meet, and negative where it undoes a jump. A
    pair has the higher of its two costs, so that a point which merely lands near a hidden marker gains nothing. It
    has their mean if one label takes up the other's course from one frame to the next.
    """
    tracks = points[:, swap.ravel()]
    own = np.arange(swap.size)
    seen = np.isfinite(tracks[..., 0])
    rows = np.arange(len(tracks))[:, None]
    before = np.maximum.accumulate(np.where(seen, rows, 0))[(frames - 1).clip(0)]
    after = np.minimum.accumulate(np.where(seen, rows, len(tracks) - 1)[::-1])[::-1][frames]

    def residuals_and_costs(successors: Array) -> tuple[Array, Array]:
        residuals = _course_residuals(tracks, before, own, after[:, successors], successors)
        return residuals, np.log(residuals + JITTER + SPEED * (after[:, successors] - before) / rate)

    others = own ^ 1
    (_, own_costs), (other_residuals, other_costs) = map(residuals_and_costs, (own, others))
    costs = np.nan_to_num(other_costs - own_costs)  # a track that has not begun costs nothing
    is_taken_up = (after[:, others] - before == 1) & (other_residuals < JUMP) & (costs < 0)
    is_handover = is_taken_up.reshape(len(frames), -1, 2).any(axis=2)
    by_pair = costs.reshape(len(frames), -1, 2)
    pair_costs = np.where(is_handover, by_pair.mean(axis=2), by_pair.max(axis=2))
    # Only the end of a gap may gain, or two switches within it would gain twice and change nothing.
    is_in_gap = (after > frames[:, None]).reshape(len(frames), -1, 2).all(axis=2)
    return np.where(is_in_gap, pair_costs.clip(0), pair_costs).mean(axis=1)


def _course_residuals(points: Array, frames: Array, markers: Array, later_frames: Array, later_markers: Array) -> Array:
    """Return the metres from later points to where markers were, or were heading if that is nearer. All broadcast.

    The velocity alone would not do, as it is false just after a jump.
    """
    places = points[frames, markers]
    velocities = places - points[np.maximum(frames - 1, 0), markers]
    steps = points[later_frames, later_markers] - places
    elapsed = np.asarray(later_frames - frames)[..., None]
    return np.fmin(length(steps), length(steps - elapsed * velocities))
