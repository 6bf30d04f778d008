"""Pose a character's fingers. They bend about their own hinges, as a cartoon's are splayed as no performer's are."""

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..geometry.rotations import composed, matrices_from_rotvecs, rotvecs_from_matrices
from ..geometry.vectors import dot, unit
from .limb_axes import hand_frame, palm_normal, phalanges, phalanx_names
from .puppet import Pose, Puppet

# Degrees at a finger's three joints in a fist, and at the thumb's.
FIST = (75, 90, 55)
FIST_THUMB = (20, 30, 40)
OPPOSITION = 0.7  # how much the thumb folds across the palm, against straight into it


def pose_fingers(pose: Pose, body: Puppet, side: str, hands: str) -> None:
    """Pose one hand's fingers as `Style.hands` asks. The pose has the performer's rotations on them so far."""
    puppet = pose.puppet
    along_hand, towards_thumb, _ = hand_frame(puppet, side).T
    palm = palm_normal(puppet, side)
    for finger in FINGERS:
        names = phalanx_names(puppet, finger, side)
        if not names:
            continue
        joints = [puppet[name] for name in names]
        directions = phalanges(puppet, names)
        is_thumb = finger == "thumb"
        axis = unit(np.cross(directions[0], palm - OPPOSITION * towards_thumb if is_thumb else palm))
        modelled = np.zeros(len(names)) if is_thumb else _flexions(directions, along_hand, axis)
        flexions = modelled if hands == "modelled" else _wanted_flexions(body, finger, side, hands)[: len(names)]
        rotvecs = np.outer(flexions - modelled, axis)[None]
        if hands == "performer":
            local = composed(pose.turns[:, puppet.parents[joints]].swapaxes(2, 3), pose.turns[:, joints])
            rotvecs = rotvecs + rotvecs_from_matrices(local)
        for number, joint in enumerate(joints):
            bends = matrices_from_rotvecs(rotvecs[:, number])
            pose.turns[:, joint] = composed(pose.turns[:, puppet.parents[joint]], bends)


def _wanted_flexions(body: Puppet, finger: str, side: str, hands: str) -> Array:
    """Return a finger's (3,) radians from straight, before the performer's motion. A thumb's count from its rest."""
    if hands == "open" or (hands, finger) in (("point", "index"), ("performer", "thumb")):
        return np.zeros(3)
    if hands != "performer":
        return np.radians(FIST_THUMB if finger == "thumb" else FIST)
    model = load_body()
    joints = [body[name] for name in phalanx_names(body, finger, side)]
    return _flexions(unit(model.tails - model.joints)[joints], hand_frame(body, side)[:, 0], model.hinges[joints[0]])


def _flexions(directions: Array, along_hand: Array, axis: Array) -> Array:
    """Return the (K,) radians about the axis from the hand to the first of (K, 3) directions, and on between them."""
    before = np.r_[[along_hand], directions[:-1]]
    return np.arctan2(np.cross(before, directions) @ axis, dot(before, directions))
