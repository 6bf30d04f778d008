"""Point the body's fingers as a clip's point."""

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..geometry.filters import smoothed
from ..geometry.rotations import rotated, swing
from ..geometry.vectors import dot, unit
from ..retarget.limb_axes import phalanx_names
from ..retarget.puppet import Pose, Puppet
from .humanoid import Humanoid, JointTracks

FEWEST_PHALANGES = 2  # in one finger; CMU's single stub is noise
STILL = np.cos(np.radians(1))  # within which a finger never moves
STRAIGHT = np.cos(np.radians(20))  # between its first bone and its last


def follow_fingers(pose: Pose, humanoid: Humanoid, tracks: JointTracks, smoothing: float) -> list[str]:
    """Pose the body's fingers as the clip's are, blurred over so many samples. Return the sides that it poses."""
    body = pose.puppet
    posed = []
    for side in "lr":
        hand = body[f"hand_{side}"]
        rotations = _finger_rotations(humanoid, body, tracks, pose.turns[:, hand], side, smoothing)
        for joint in body.below(hand)[1:]:
            pose.turns[:, joint] = pose.turns[:, body.parents[joint]] @ rotations.get(joint, np.eye(3))
        if rotations:
            posed.append(side)
    return posed


def _finger_rotations(
    humanoid: Humanoid, body: Puppet, tracks: JointTracks, hands: Array, side: str, smoothing: float
) -> dict[int, Array]:
    """Return the (F, 3, 3) local rotation of each of one hand's finger joints, or none if the clip does not pose them.

    `hands` is the (F, 3, 3) rotation of the body's hand in the world. A finger that the clip lacks does as its
    neighbour does, and a bone that it lacks as the one before.
    """
    source = humanoid.puppet
    directions = {}  # of each finger's K bones in the hand's axes, (F, K, 3)
    for finger in FINGERS:
        if joints := [source[name] for name in phalanx_names(source, finger, side)]:
            in_world = rotated(tracks.turns[:, joints], humanoid.finger_bones(joints))
            directions[finger] = unit(smoothed(in_world @ hands, smoothing)) if smoothing else in_world @ hands
    present = [finger for finger in FINGERS[1:] if finger in directions]
    if not _are_posed([directions[finger] for finger in present]):
        return {}

    model = load_body()
    own_bones = unit(model.tails - model.joints)
    rotations = {}
    for finger in directions:
        joints = [body[name] for name in phalanx_names(body, finger, side)]
        carried = np.tile(np.eye(3), (len(hands), 1, 1))
        for joint, wanted in zip(joints, directions[finger].swapaxes(0, 1)):
            rotations[joint] = swing(own_bones[joint], rotated(carried.swapaxes(1, 2), wanted))
            carried = carried @ rotations[joint]
        for number in range(directions[finger].shape[1], len(joints)):
            rotations[joints[number]] = rotations[joints[number - 1]]
    for finger in FINGERS[1:]:
        nearest = min(present, key=lambda other: abs(FINGERS.index(other) - FINGERS.index(finger)))
        for name, model_name in zip(phalanx_names(body, finger, side), phalanx_names(body, nearest, side)):
            rotations[body[name]] = rotations[body[model_name]]
    return rotations


def _are_posed(fingers: list[Array]) -> bool:
    """Return whether any finger's (F, K, 3) bones move or are bent. A suit without gloves leaves them stiff."""
    return any(
        dot(bones, bones[:1]).min() < STILL or dot(bones[:, 0], bones[:, -1]).min() < STRAIGHT
        for bones in fingers
        if bones.shape[1] >= FEWEST_PHALANGES
    )
