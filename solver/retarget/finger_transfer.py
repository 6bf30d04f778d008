"""Pose a character's fingers. They bend about their own hinges, as a cartoon's are splayed as no performer's are."""

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..geometry.filters import smoothstep
from ..geometry.rotations import composed, matrices_from_rotvecs, rotvecs_from_matrices, swing
from ..geometry.vectors import dot, length, unit
from .limb_axes import hand_frame, palm_normal, phalanges, phalanx_names
from .puppet import Pose, Puppet

# Degrees at a finger's three joints in a fist, and at the thumb's.
FIST = (75, 90, 55)
FIST_THUMB = (20, 30, 40)
POSED_THUMB = np.radians((10, 50))  # from its rest, over which a thumb goes over to the performer's direction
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
        if is_thumb and hands == "performer":
            _aim_thumb(pose, body, names, side)
            continue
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


def _aim_thumb(pose: Pose, body: Puppet, names: list[str], side: str) -> None:
    """Point a thumb as the performer's points, as far as theirs is posed. While theirs rests, it stays as modelled."""
    puppet = pose.puppet
    joints = [puppet[name] for name in names]
    from_hand = pose.turns[:, puppet.parents[joints[0]]].swapaxes(1, 2) @ pose.turns[:, joints[-1]]
    shares = smoothstep(length(rotvecs_from_matrices(from_hand)), *POSED_THUMB)
    if not shares.any():
        return
    model = load_body()
    bodys_bones = (model.tails - model.joints)[[body[name] for name in names]]
    wanted = bodys_bones @ hand_frame(body, side) @ hand_frame(puppet, side).T
    aims = rotvecs_from_matrices(swing(phalanges(puppet, names), wanted))
    pose.turns[:, joints] = pose.turns[:, joints] @ matrices_from_rotvecs(np.multiply.outer(shares, aims))


def _wanted_flexions(body: Puppet, finger: str, side: str, hands: str) -> Array:
    """Return a finger's (3,) radians from straight, before the performer's motion. A thumb's count from its rest."""
    if hands == "open" or (hands, finger) == ("point", "index"):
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
