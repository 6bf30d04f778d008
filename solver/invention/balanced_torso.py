"""Pose an unmarked trunk, head or pelvis from its marked neighbour.

Each stays upright and steady while that neighbour sways, and follows it when it bends over or lies down.
"""

import numpy as np

from ..arrays import Array
from ..geometry.filters import smoothstep
from ..geometry.rotations import (
    matrices_from_quaternions,
    matrices_from_rotvecs,
    partly,
    quaternions_from_matrices,
    rotated,
    rotvecs_from_matrices,
    swing,
    without_sign_jumps,
)
from ..geometry.vectors import unit
from .gait_signals import trend
from .posed_body import LEFT, UP, PosedBody, aimed
from .swinging_arms import leg_swings, thigh_flexions

Curve = dict[float, float]

# Degrees of forward pitch from the vertical, by the neighbour's. Up to 90°, they are near the medians of CMU's motion.
CHEST_BY_PELVIS: Curve = {-180: -180, -70: -70, -30: -4, 0: 0, 8: 4, 27: 45, 55: 85, 120: 120, 180: 180}
PELVIS_BY_CHEST: Curve = {-180: -180, -70: -70, -14: -5, 0: 0, 35: 12, 60: 27, 90: 38, 135: 55, 180: 120}
HEAD_BY_CHEST: Curve = {-180: -180, -90: -85, -40: -20, -12: 0, 12: 0, 60: 35, 90: 60, 140: 140, 180: 180}
ROLL_BY_NEIGHBOUR: Curve = {-180: -180, -60: -60, -12: 0, 12: 0, 60: 60, 180: 180}  # sideways, for all three

STEADYING = 0.2  # seconds; it takes out most of the rocking of a stride, and leaves a turn
SPINE = {"spine_01": 0.35, "spine_02": 0.35, "spine_03": 0.3}  # each joint's share of a bend
NECK = {"neck_01": 0.55, "head": 0.45}
COMFORTABLE_RANGE = 0.7  # of each angle's limits
LYING_CHEST = (0.2, 0.45)  # metres from the floor, within which a pelvis has no room to hang

CHEST_TWIST = 0.25  # radians by which the chest turns against the legs, for each radian of their swing
SQUAT_LEAN = 0.35  # radians of forward lean for each radian by which both thighs rise, which keeps a squat in balance
STRAIGHT_THIGHS = np.radians(20)  # up to which the thighs' mean flexion is that of standing or walking
MOST_PELVIC_TILT = np.radians(20)  # in standing; a pelvis that is pitched further is bending over


def balance_trunk(posed: PosedBody) -> None:
    """Set the spine and the collarbones, over a marked pelvis."""
    rotations, positions = posed.world()
    pelvis = rotations["pelvis"]
    flexions = thigh_flexions(rotations, positions).mean(axis=1)

    # How a pelvis tilts in standing is the person's own, or the markers'. It does not make the trunk lean.
    pitches = _tilts(pelvis)[:, 0]
    is_standing = (abs(pitches) < MOST_PELVIC_TILT) & (flexions < STRAIGHT_THIGHS)
    own_tilt = np.median(pitches[is_standing]) if is_standing.any() else 0.0
    chest = _following(pelvis @ matrices_from_rotvecs(-own_tilt * LEFT), CHEST_BY_PELVIS, STEADYING * posed.rate)

    uprightness = smoothstep(chest[:, 2, 2], 0.3, 0.9)
    leans = SQUAT_LEAN * trend((flexions - STRAIGHT_THIGHS).clip(0), STEADYING * posed.rate) * uprightness
    twists = CHEST_TWIST * leg_swings(rotations, positions, posed.rate)
    chest = chest @ matrices_from_rotvecs(leans[:, None] * LEFT + twists[:, None] * UP)
    _bend(posed, SPINE, pelvis, chest)
    posed.angles[:, np.char.startswith(posed.body.angle_names, "clavicle")] = 0


def level_head(posed: PosedBody) -> None:
    """Set the neck and the head, so that the face looks ahead."""
    chest = posed.world()[0]["spine_03"]
    _bend(posed, NECK, chest, _following(chest, HEAD_BY_CHEST, STEADYING * posed.rate))


def hang_pelvis(posed: PosedBody, steadying: float = STEADYING) -> None:
    """Set the spine and the root under a marked chest, which stays where it is. `steadying` is in seconds."""
    rotations, positions = posed.world()
    chest = rotations["spine_03"]
    pelvis = _following(chest, PELVIS_BY_CHEST, steadying * posed.rate)
    is_off_floor = smoothstep(abs(positions["spine_03"][:, 2]), *LYING_CHEST)
    _bend(posed, SPINE, chest @ partly(chest.swapaxes(1, 2) @ pelvis, is_off_floor), chest)

    bent_rotations, bent_positions = posed.world()
    corrections = chest @ bent_rotations["spine_03"].swapaxes(1, 2)
    to_root = rotated(corrections, posed.translations - bent_positions["spine_03"])
    posed.translations[:] = positions["spine_03"] + to_root
    posed.orientations[:] = without_sign_jumps(quaternions_from_matrices(corrections @ bent_rotations["pelvis"]))


def stand_pelvis(posed: PosedBody, sides: list[str]) -> None:
    """Set the root upright, and the hips of the marked legs on those `sides`, whose thighs stay where they are."""
    rotations, positions = posed.world()
    left = rotations["pelvis"][..., 0]
    if len(sides) == 1:  # one hip does not show where the other is, but the knee's hinge does
        left = trend(rotations[f"calf_{sides[0]}"][..., 0], 2 * STEADYING * posed.rate) * (1, 1, 0)
    pelvis = aimed(LEFT, UP, left, UP)
    for side in sides:
        posed.set_rotation(f"thigh_{side}", pelvis, rotations[f"thigh_{side}"])
    rest = posed.rest_joints()
    hip = f"thigh_{sides[0]}"
    posed.translations[:] = positions[hip] + pelvis @ (rest["pelvis"] - rest[hip])
    posed.orientations[:] = without_sign_jumps(quaternions_from_matrices(pelvis))


def _following(neighbour: Array, pitch_curve: Curve, sigma: float) -> Array:
    """Return the (F, 3, 3) rotations of a part that follows its neighbour's, steadied over `sigma` frames."""
    steady = matrices_from_quaternions(unit(trend(without_sign_jumps(quaternions_from_matrices(neighbour)), sigma)))
    tilts = np.degrees(_tilts(steady))
    wanted = np.zeros_like(tilts)
    for axis, curve in enumerate((pitch_curve, ROLL_BY_NEIGHBOUR)):
        wanted[:, axis] = np.interp(tilts[:, axis], list(curve), list(curve.values()))
    right_way_up = smoothstep(steady[:, 2, 2], -0.98, -0.75)  # upside down, a tilt has no direction
    return steady @ matrices_from_rotvecs(np.radians(wanted - tilts) * right_way_up[:, None])


def _tilts(rotations: Array) -> Array:
    """Return the (F, 3) rotation vectors from upright, in a part's own axes: its pitch, its roll and zero."""
    return rotvecs_from_matrices(swing(rotations[:, 2], UP))


def _bend(posed: PosedBody, chain: dict[str, float], base: Array, tip: Array) -> None:
    """Share the turn between two (F, 3, 3) rotations among a chain's joints, as far as is comfortable."""
    turns = rotvecs_from_matrices(base.swapaxes(1, 2) @ tip)
    for joint, share in chain.items():
        for motion, turn in zip(("flex", "lean", "twist"), turns.T):
            limits = COMFORTABLE_RANGE * posed.body.angle_limits[posed.body.angle_index(f"{joint}.{motion}")]
            posed.set_angle(f"{joint}.{motion}", (share * turn).clip(*limits))
