"""The axes of a puppet's limbs at rest, found from its joints alone, since a rig's bone rolls can be anything."""

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..geometry.rotations import quaternions_from_matrices, swing
from ..geometry.vectors import length, unit
from .puppet import Puppet

AHEAD = np.array([0.0, -1, 0])
ARM_JOINTS = ("upperarm", "lowerarm", "hand")
LEG_JOINTS = ("thigh", "calf", "foot")
LIMBS = (ARM_JOINTS, LEG_JOINTS)
TELLING_BEND = 0.1  # radians of a limb's bend at rest that say as much of its hinge as anatomy does
MOST_TOE_OUT = np.cos(np.radians(60))  # a foot that seems to point further aside is taken to point ahead
STUMP_LENGTH = 0.02  # metres ahead that are added to a foot, so that a round one has a direction


def hinge(puppet: Puppet, limb: tuple[str, str, str], side: str) -> Array:
    """Return the (3,) axis about which the elbow or the knee flexes.

    An elbow usually folds ahead, and a knee away from the toes. A limb that is modelled bent that way shows its own.
    """
    if puppet.hinges is not None:
        return puppet.hinges[puppet[f"{limb[1]}_{side}"]].astype(float)
    top, middle, end = (puppet.head(f"{part}_{side}") for part in limb)
    folding = AHEAD if limb == ARM_JOINTS else -foot_direction(puppet, side)
    usual = unit(np.cross(middle - top, folding))
    modelled = np.cross(unit(middle - top), unit(end - middle))
    agreement = max(float(unit(modelled) @ usual), 0) ** 2
    return unit(usual + modelled * agreement * length(modelled) / TELLING_BEND**2)


def frame_of(along: Array, across: Array) -> Array:
    """Return (..., 3, 3) axes whose columns are along the first vector, towards the second, and normal to both."""
    normal = unit(np.cross(along, across))
    return np.stack([unit(along), np.cross(normal, unit(along)), normal], axis=-1)


def foot_direction(puppet: Puppet, side: str) -> Array:
    """Return the (3,) level direction from the ankle to the ball, or without one to the middle of the foot's skin."""
    if f"ball_{side}" in puppet:
        toes = puppet.head(f"ball_{side}")
    elif len(skin := puppet.skin_of(puppet.below(puppet[f"foot_{side}"]))):
        toes = puppet.vertices[skin].mean(axis=0)
    else:
        return AHEAD
    along = (toes - puppet.head(f"foot_{side}")) * (1, 1, 0)
    return unit(along + STUMP_LENGTH * AHEAD) if unit(along) @ AHEAD > MOST_TOE_OUT else AHEAD


def hand_frame(puppet: Puppet, side: str) -> Array:
    """Return the (3, 3) axes along the hand and towards its thumb.

    A hand without fingers is taken to have its palm down when the arm is level.
    """
    wrist = puppet.head(f"hand_{side}")
    knuckles = [puppet.head(name) for finger in FINGERS[1:] if (name := f"{finger}_01_{side}") in puppet]
    if len(knuckles) > 1:
        return frame_of(np.mean(knuckles, axis=0) - wrist, knuckles[0] - knuckles[-1])
    forearm = wrist - puppet.head(f"lowerarm_{side}")
    return frame_of(forearm, swing(np.array([forearm[0], 0, 0]), forearm) @ AHEAD)


def palm_normal(puppet: Puppet, side: str) -> Array:
    """Return the (3,) direction in which the palm faces."""
    return hand_frame(puppet, side)[:, 2] * (1 if side == "l" else -1)


def phalanx_names(puppet: Puppet, finger: str, side: str) -> list[str]:
    """Return those of a finger's joints that the puppet has, from the knuckle out."""
    return [name for number in (1, 2, 3) if (name := f"{finger}_0{number}_{side}") in puppet]


def phalanges(puppet: Puppet, names: list[str]) -> Array:
    """Return the (K, 3) directions of a finger's bones. The last has no joint after it, and goes on straight."""
    wrist = puppet.heads[puppet.parents[puppet[names[0]]]]
    steps = unit(np.diff([wrist, *map(puppet.head, names)], axis=0))
    return np.r_[steps[1:], steps[-1:]]


def twist(turns: Array, reference: Array, axis: Array) -> Array:
    """Return the (F,) radians about the (3,) axis at rest by which (F, 3, 3) rotations differ from the reference's."""
    relative = quaternions_from_matrices(reference.swapaxes(1, 2) @ turns)
    angles = np.unwrap(2 * np.arctan2(relative[:, 1:] @ axis, relative[:, 0]))
    return angles - 2 * np.pi * np.round(np.median(angles) / (2 * np.pi))
