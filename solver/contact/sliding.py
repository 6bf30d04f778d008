"""Tell the real sliding of skin on the ground from the wobble of a fit, which is seen as foot skate."""

import numpy as np
from scipy.linalg import solveh_banded

from ..arrays import Array
from ..geometry.filters import bridged, runs, smoothed
from ..geometry.vectors import length

ROLL_RADIUS = 0.02  # metres by which the axis that a real foot rolls or turns about may be off the model's loaded skin
PIVOT_SMOOTHING = 0.12  # seconds, over which a pivot's axis is found
SLOWEST_PIVOT = 0.5  # rad/s; a slower twist does not show where its axis is

FRICTION = 0.003  # metre-seconds: skin at rest is kept 3 mm from its path for a second, or 6 mm for half of one
SLIDING_SPEED = 0.08  # m/s at which the friction has halved
SPEED_SMOOTHING = 0.03  # seconds
PLAY = 0.008  # metres; a correction beyond this soon gives way, or a brief contact could be moved far
EASING = 0.05  # seconds; a correction that changed faster would make a slide jerk, and a landing pop
ITERATIONS = 12  # of reweighting
LEAST_SPEED = 2e-4  # m/s; it bounds the weights, and skin that sticks may creep about so fast


def slip_speeds(velocities: Array, angular_velocities: Array) -> Array:
    """Return the part of the speed of skin that its rolling and turning cannot explain, from (..., 3) m/s and rad/s."""
    return (length(velocities) - ROLL_RADIUS * length(angular_velocities)).clip(0)


def pivot_arms(moves: Array, twists: Array, rate: float) -> Array:
    """Return the (F, B, 3) metres a radian by which skin moves as it twists, because the axis is a little beside it.

    This is a ridge regression of the (F, B, 3) moves on the (F, B, 1) twists, in a Gaussian window of time.
    """
    window = PIVOT_SMOOTHING * rate
    arms = smoothed(moves * twists, window) / (smoothed(twists**2, window) + (SLOWEST_PIVOT / rate) ** 2)
    return arms * ROLL_RADIUS / np.maximum(length(arms), ROLL_RADIUS)[..., None]


def real_slides(moves: Array, in_contact: Array, trusts: Array, rate: float, rolls: Array | None = None) -> Array:
    """Return what is real of the (F, B, D) metres that B parts move from the frame before. In the air, all of it is.

    Within each of the (F, B) contacts, the path x gets the correction c that minimises

        ∫ w (‖c‖² + ‖c‖⁴ / 2 PLAY² + EASING² ‖ċ‖²) / 2  +  μ ‖ẋ + ċ‖  dt

    w is the (F, B) `trusts`. This is total variation denoising, and it acts as dry friction does: skin sticks until its
    markers have pulled for long enough, and then it slides. `rolls` are the parts' (F, B, 3) radians a frame.
    """
    real = moves.astype(float)
    # All contacts are laid end to end as one chain of samples. Nothing joins one contact to the next.
    parts, frames = np.nonzero(in_contact.T)
    is_joined = (np.diff(frames) == 1) & (np.diff(parts) == 0)
    if not is_joined.any():
        return real
    links = (frames[1:], parts[1:])
    weights = trusts[frames, parts]
    dampers = is_joined * weights[1:] * (EASING * rate) ** 2
    grips = is_joined * _frictions(moves, rolls, trusts, rate)[links] * rate

    # Each iteration replaces μ ‖slide‖ by a spring of the stiffness μ / ‖slide‖, which makes the system tridiagonal.
    measured = slides = real[links]
    masses = weights
    for _ in range(ITERATIONS):
        springs = grips / np.maximum(length(slides), LEAST_SPEED / rate)
        couplings = springs + dampers
        bands = np.array([np.r_[0, -couplings], masses + np.r_[0, couplings] + np.r_[couplings, 0]])
        corrections = solveh_banded(bands, np.diff(springs[:, None] * measured, axis=0, prepend=0, append=0))
        slides = measured + is_joined[:, None] * np.diff(corrections, axis=0)
        masses = np.sqrt(masses * weights * (1 + (length(corrections) / PLAY) ** 2))  # halfway, or it would oscillate
    real[links] = slides
    return real


def _frictions(moves: Array, rolls: Array | None, trusts: Array, rate: float) -> Array:
    """Return the (F, B) friction μ = FRICTION / (1 + w (speed / SLIDING_SPEED)²).

    As it falls with the speed, a slide stays in the frames where it is fastest, and leaves the still ones still.
    """
    velocities = smoothed(moves, SPEED_SMOOTHING * rate) * rate
    if rolls is None:
        speeds = length(velocities)
    else:
        speeds = slip_speeds(velocities, smoothed(rolls, SPEED_SMOOTHING * rate) * rate)
    return FRICTION / (1 + trusts * (speeds / SLIDING_SPEED) ** 2)


def drifts(excess_moves: Array, held: Array, is_seen: Array) -> Array:
    """Return how far B parts have strayed while they are (F, B) held, from their (F, B, D) moves that are not real.

    Each contact's mean is taken out, so it is left to the markers to say where a part stands. Between two contacts, the
    drift passes evenly from the one's to the other's. `is_seen` is (F, B): whether markers show the part.
    """
    strayed = np.zeros(excess_moves.shape)
    for part in np.flatnonzero(held.any(axis=0)):
        frames = np.flatnonzero(held[:, part])
        path = excess_moves[frames, part].cumsum(axis=0, dtype=float)
        firsts = np.flatnonzero(np.diff(frames) > 1) + 1
        for contact, seen in zip(np.split(path, firsts), np.split(is_seen[frames, part], firsts)):
            contact -= _seen_means(contact, seen)
        for axis, values in enumerate(path.T):
            strayed[:, part, axis] = np.interp(np.arange(len(held)), frames, values)
    return strayed


def _seen_means(path: Array, is_seen: Array) -> Array:
    """Return what to take out of one contact's (F, D) path: each seen stretch's own mean, bridged where it is hidden.

    With one mean for them all, the errors of a guessed foot would pull the seen one off its markers.
    """
    if is_seen.all() or not is_seen.any():
        return path.mean(axis=0)
    means = np.zeros_like(path)
    for first, last in runs(is_seen):
        means[first : last + 1] = path[first : last + 1].mean(axis=0)
    return bridged(means, is_seen)
