"""Retarget a motion that loops so that the character's loops too."""

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle, closed
from ..geometry.rotations import matrices_from_rotvecs, rotvecs_from_matrices
from ..geometry.vectors import length
from .messages import ContactList, Misses, Request
from .puppet import Pose

PADDING = 0.75  # seconds on each side, which is further than the solve's smoothing reaches
IN_PLACE = 0.002  # metres of travel in a cycle, under which there is none


def cycle_of(source: Pose, request: Request, rate: float) -> Cycle | None:
    """Return the performer's cycle, if any. There is none with pins, props or a set, which do not repeat."""
    if request.pins or request.props or request.set_triangles is not None:
        return None
    padding = round(PADDING * rate)
    return Cycle.of_joints(source.turns, source.heads(), padding, padding)


def padded_pose(source: Pose, cycle: Cycle) -> Pose:
    grounded = None if source.grounded is None else cycle.padded(source.grounded)
    return Pose(source.puppet, cycle.padded(source.turns), cycle.padded(source.hips) + cycle.travelled(), grounded)


def padded_contacts(contacts: ContactList | None, cycle: Cycle) -> ContactList | None:
    """Return the spans in each repeat of the cycle that its padding reaches."""
    if contacts is None:
        return None
    period = cycle.count - 1
    repeats = np.arange(-(cycle.before // period) - 1, cycle.after // period + 2)
    shifts = cycle.before + period * repeats[:, None]
    return ContactList(
        parts=np.tile(contacts.parts, len(repeats)),
        others=np.tile(contacts.others, len(repeats)),
        firsts=(contacts.firsts + shifts).ravel(),
        lasts=(contacts.lasts + shifts).ravel(),
    )


def closed_pose(padded: Pose, cycle: Cycle, left_out: Array | float) -> Pose:
    """Return the cycle's own samples, with the last a repeat of the first. `left_out` is travel that is not played."""
    turns = cycle.cut(padded.turns)
    gaps = rotvecs_from_matrices(turns[0] @ turns[-1].swapaxes(1, 2))
    turns = matrices_from_rotvecs(np.multiply.outer(np.linspace(0, 1, cycle.count), gaps)) @ turns

    # The character's stride is its own, but it goes the performer's way.
    hips = cycle.cut(padded.hips - left_out)
    travel = np.zeros(3)
    if length(cycle.travel) > IN_PLACE:
        kept = cycle.travel * (1 if np.isscalar(left_out) else np.array([0, 0, 1]))
        travel = kept * (cycle.travel @ (padded.hips[cycle.before + cycle.count - 1] - padded.hips[cycle.before]))
        travel /= cycle.travel @ cycle.travel
    return Pose(padded.puppet, turns, closed(hips, travel))


def own_contacts(contacts: ContactList, cycle: Cycle) -> ContactList:
    """Return the parts of a padded cycle's spans that lie in the cycle itself."""
    firsts = contacts.firsts - cycle.before
    lasts = contacts.lasts - cycle.before
    own = (lasts >= 0) & (firsts < cycle.count)
    spans = (samples[own].clip(0, cycle.count - 1) for samples in (firsts, lasts))
    return ContactList(contacts.parts[own], contacts.others[own], *spans)


def own_misses(misses: Misses, cycle: Cycle) -> Misses:
    """Return each miss of a padded cycle once, at its sample in the cycle itself."""
    samples = (misses.samples - cycle.before) % (cycle.count - 1)
    parts = [(words.partition(" is ")[0], words.partition(" cm ")[2]) for words in misses.words.tolist()]
    worst = [index for index, part in enumerate(parts) if part not in parts[:index]]
    return Misses(misses.words[worst], samples[worst])
