"""Prepare the reference pose for its contacts: lay bearing feet and hands flat and still, and carry the body there."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...geometry.filters import eased, faded, runs, smoothed
from ...geometry.rotations import matrices_from_rotvecs, partly, rotvecs_from_matrices, swing
from ...geometry.vectors import dot, length
from ..limb_axes import palm_normal
from ..puppet import Pose
from ..spacetime.ground_term import Bearing
from ..spacetime.joint_space import WORLD
from ..spacetime.link_term import Link
from .ground_contacts import FADE, KINDS, GroundContact
from .hand_shaping import facing, flatten_fingers, openness
from .moving_bodies import Casting

FLAT = np.radians(12)  # a still sole that is tilted less lies flat
WANDER = np.radians(9)  # a still foot or hand that turns more is set down anew
TORQUES = {"foot": 50.0, "hand": 14.0}  # that hold a bearing foot's or hand's rotation
PEELING = 0.03  # seconds over which a palm that tilts further stops being laid flat
STRETCH = 0.3  # metres, which is about half a step
SHIFT_EASING = 0.12  # seconds


def settle_ends(casting: Casting, contacts: Sequence[GroundContact], moves_fingers: bool) -> dict[int, Array]:
    """Change the character's bearing feet and hands. Return the (F,) torques that must keep each joint so."""
    pose = casting.character.pose
    torques: dict[int, Array] = {}
    for contact in contacts:
        kind, _, side = contact.name.partition("_")
        if kind not in TORQUES or not contact.bearing.any():
            continue
        if kind == "hand":
            if casting.character.skin.gear_in(side).any():
                continue  # it must be free to turn its gear aside
            _lay_palm(casting, contact, side, moves_fingers)
        _hold_still(pose, contact, casting.rate, is_foot=kind == "foot")
        joint = pose.puppet[contact.name]
        load = contact.term.forces / KINDS[kind][0]
        own_torques = TORQUES[kind] * eased(contact.bearing, FADE * casting.rate / 2) * load
        torques[joint] = np.maximum(torques.get(joint, 0), own_torques)
    return torques


def shift_to_contacts(casting: Casting, bearings: Sequence[Bearing], reaches: Sequence[Link]) -> Array:
    """Return the (F, 3) shift of the whole character that brings it to the ground, the set and its partners.

    Its steps are scaled to its legs, so by itself it would not arrive where they are. Along the floor the shift changes
    while it walks, which makes its steps a little longer or shorter.
    """
    character = casting.character
    knots = casting.knots
    sums = np.zeros((len(knots), 3))
    weights = np.zeros((len(knots), 3))
    rotations, heads = character.at(knots)
    for term in bearings:
        rows = np.flatnonzero(term.forces[knots])
        samples = knots[rows]
        lowest = term.lowest(rotations, heads, rows, samples)
        upright = term.forces[samples] * lowest.normals[:, 2].clip(0) ** 2
        sums[rows, 2] += upright * (term.heights[samples] - lowest.heights.min(axis=1))
        weights[rows, 2] += upright
        along = term.place_forces[samples, None]
        sums[rows, :2] += along * (term.places[samples] - lowest.points.mean(axis=2))[:, :2]
        weights[rows, :2] += along
    for link in reaches:
        points, targets = link.ends(character.rotations, character.heads, knots, knots)
        forces = (link.forces * (link.carriers == WORLD))[knots, None]
        sums[:, :2] += forces * (targets - points)[:, :2]
        weights[:, :2] += forces

    # Along the floor, each stretch of the walk has one shift. In height, each knot has its own.
    shifts = np.zeros((casting.count, 3))
    walked = _walked(casting)
    stretches = (walked[knots] / STRETCH).astype(int)
    samples = np.arange(casting.count)
    for axis, (progress, groups) in enumerate(((walked, stretches), (walked, stretches), (samples, knots))):
        totals = np.bincount(groups, weights[:, axis])
        known = totals > 1
        if known.any():
            middles = np.bincount(groups, weights[:, axis] * progress[knots])[known] / totals[known]
            shifts[:, axis] = np.interp(progress, middles, np.bincount(groups, sums[:, axis])[known] / totals[known])
    return smoothed(shifts, SHIFT_EASING * casting.rate)


def _walked(casting: Casting) -> Array:
    """Return the (F,) metres that the performer has walked, which also grow a little while they stand."""
    path = smoothed(casting.performer.pose.hips[:, :2], 0.3 * casting.rate)
    return (length(np.diff(path, axis=0, prepend=path[:1])) + 0.01 / casting.rate).cumsum()


def _lay_palm(casting: Casting, contact: GroundContact, side: str, moves_fingers: bool) -> None:
    """Lay an open hand flat where it bears with its palm towards the ground."""
    pose = casting.character.pose
    hand = pose.puppet[contact.name]
    palms = pose.turns[:, hand] @ palm_normal(pose.puppet, side)
    suits = facing(palms, contact.normals) * openness(casting.performer.pose, side) * openness(pose, side)
    amounts = smoothed(suits, PEELING * casting.rate)[:, None]
    tilts = amounts * rotvecs_from_matrices(swing(palms, -contact.normals))
    eased_changes = faded(np.c_[tilts, amounts], contact.bearing, FADE * casting.rate)
    pose.turn(pose.puppet.below(hand), matrices_from_rotvecs(eased_changes[:, :3]))
    if moves_fingers:
        flatten_fingers(pose, side, eased_changes[:, 3])


def _hold_still(pose: Pose, contact: GroundContact, rate: float, is_foot: bool) -> None:
    """Keep a foot or a hand, and its toes or fingers, from turning while the performer's only tremble."""
    joints = pose.puppet.below(pose.puppet[contact.name])
    rotations = pose.turns[:, joints]
    is_held = np.zeros(len(rotations), bool)
    changes = np.zeros((*rotations.shape[:2], 3))
    for first, last in runs(contact.still):
        while first <= last:
            astray = length(rotvecs_from_matrices(rotations[first, 0].T @ rotations[first : last + 1, 0]))
            stop = first + int(np.append(astray > WANDER, True).argmax())
            middle = (first + stop - 1) // 2
            usual = _levelled(rotations[middle], contact.normals[middle]) if is_foot else rotations[middle]
            changes[first:stop] = rotvecs_from_matrices(usual @ rotations[first:stop].swapaxes(2, 3))
            is_held[first:stop] = True
            first = stop + round(2 * FADE * rate)
    if is_held.any():
        eased_changes = faded(changes.reshape(len(changes), -1), is_held, FADE * rate).reshape(changes.shape)
        pose.turns[:, joints] = matrices_from_rotvecs(eased_changes) @ rotations


def _levelled(rotations: Array, normal: Array) -> Array:
    """Return a foot's and its toes' (n, 3, 3) rotations, with each flat on the ground if it nearly is."""
    ups = rotations[:, :, 2]
    return partly(swing(ups, normal), dot(ups, normal) > np.cos(FLAT)) @ rotations
