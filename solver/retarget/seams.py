"""Find whether a character's bones end as they start, and repeat them if they do.

One cycle moves the whole figure by its stride: a (4, 4) matrix of the travel, and of any turn about the vertical.
With S for a bone's skinning matrix and T for the stride, S(t + period) = T · S(t).
"""

import numpy as np

from ..arrays import Array
from ..geometry.cycles import FEWEST_SAMPLES, MEAN_GAP, Cycle, closed, ends_as_it_starts, gaps_between, telling_samples
from ..geometry.filters import smoothstep
from ..geometry.rotations import matrices_from_rotvecs
from ..geometry.vectors import length
from .character import Character

LEVER = 0.03  # of the figure's size: how far from a bone's head its rotation is measured, as at a hand's skin
STRAY_TOLERANCE = 0.02  # of that size, for a few bones; flesh changes no key, so it may forgive more than a clip
MARKED_TOLERANCE = 0.15  # of that size, for an action that is marked as cyclic; one frame of a sprint is less


def stride_of(character: Character, skinning: Array, up: Array, is_marked: bool = False) -> Array | None:
    """Return the stride from the first of (F, B, 3, 4) poses to the last, or None if those are different poses."""
    if len(skinning) < FEWEST_SAMPLES:
        return None
    size = length(np.ptp(character.vertices, axis=0))
    bones = np.flatnonzero(character.masses > 0)  # a control that moves no skin may end anywhere
    points = character.heads[bones, None] + LEVER * size * np.eye(4, 3)
    told = skinning[telling_samples(len(skinning))][:, bones].astype(float)
    posed = (points @ told[..., :3].swapaxes(2, 3) + told[:, :, None, :, 3]).reshape(len(told), -1, 3)
    first, last = posed[[0, -1]]

    # A stride without a turn is preferred, and a mark counts only if the poses alone show none.
    turns = (np.eye(3), _turn_between(first, last, up))
    gaps = [gaps_between(first @ turn.T, last) / size for turn in turns]
    suitable = [
        turn
        for turn, gap in zip(turns, gaps)
        if ends_as_it_starts(np.r_[posed[:-2], posed[-2:] @ turn])
        or (gap.mean() < MEAN_GAP and gap.max() < STRAY_TOLERANCE)
    ]
    suitable += [turn for turn, gap in zip(turns, gaps) if is_marked and gap.max() < MARKED_TOLERANCE]
    if not suitable:
        return None
    travel = (last - first @ suitable[0].T).mean(axis=0)
    return np.r_[np.c_[suitable[0], travel], [(0, 0, 0, 1)]]


def _turn_between(first: Array, last: Array, up: Array) -> Array:
    """Return the (3, 3) rotation about `up` that best takes (N, 3) points to others, each about their mean."""
    before = first - first.mean(axis=0)
    after = last - last.mean(axis=0)
    sine = np.cross(before, after).sum(axis=0) @ up
    cosine = (before * after).sum() - (before @ up) @ (after @ up)
    return matrices_from_rotvecs(np.arctan2(sine, cosine) * up)


def cycle_with(skinning: Array, stride: Array | None, before: int, after: int) -> Cycle | None:
    """Return the cycle of (F, B, 3, 4) poses with so many samples of padding, or None if they have none."""
    if stride is None or len(skinning) < FEWEST_SAMPLES:
        return None
    return Cycle(len(skinning), stride[:3, 3], before, after)


def repeated(skinning: Array, stride: Array, cycle: Cycle) -> Array:
    """Return the cycle's (F, B, 3, 4) poses, closed and padded to (P, B, 3, 4)."""
    padded = cycle.padded(closed(skinning, carried_by(stride, skinning[0]) - skinning[0]))
    rounds = np.arange(-cycle.before, cycle.count + cycle.after) // (cycle.count - 1)
    for number in np.unique(rounds).tolist():
        padded[rounds == number] = carried_by(np.linalg.matrix_power(stride, number), padded[rounds == number])
    return padded


def carried_by(motion: Array, skinning: Array) -> Array:
    """Return motion · skinning, for a (4, 4) affine matrix and (..., 3, 4) ones."""
    product = motion[:3, :3] @ skinning
    product[..., 3] += motion[:3, 3]
    return product


def seamless(values: Array, cycle: Cycle) -> Array:
    """Return the cycle's own (F, ...) of (P, ...) simulated values, so that they loop in value and in speed.

    A simulation with contacts never quite repeats. So the cycle starts as the simulation went on after its end, and
    fades from there into its own values.
    """
    looped = cycle.cut(values).copy()
    count = min(cycle.after + 1, cycle.count)
    following = values[cycle.before + cycle.count - 1 :][:count]
    shares = 1 - smoothstep(np.linspace(0, 1, count))
    looped[:count] += np.einsum("f,f...->f...", shares, following - looped[:count]).astype(values.dtype)
    return looped
