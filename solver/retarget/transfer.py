"""Turn a character's joints as the performer's are turned, whatever pose it was modelled in."""

from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..geometry.rotations import matrices_from_quaternions, matrices_from_rotvecs, quaternions_from_matrices, swing
from ..geometry.vectors import dot, unit
from .finger_transfer import pose_fingers
from .limb_axes import AHEAD, LIMBS, foot_direction, frame_of, hand_frame, hinge
from .puppet import Pose, Puppet
from .style import Style

FOLLOWED = {"spine": "spine_02", "neck": "neck_01"}  # the performer's joint for one that a puppet has more
PELVIS_DEPTH = 0.15  # how far below the hips the pelvis reaches, as a share of the trunk
HIGHEST_START = 0.9  # of the trunk; the top joint keeps a stretch even if it is modelled above the shoulders
LEAST_SKIN = 0.002  # of the whole surface, that a joint must carry for the trunk to bend there


def transfer(performance: Pose, puppet: Puppet, style: Style) -> Pose:
    """Return the puppet with the performer's angles. Its hips travel in proportion to its legs."""
    body = performance.puppet
    followed = [body[FOLLOWED.get(name, name)] for name in puppet.names]
    turns = np.empty((len(performance.hips), len(followed), 3, 3), order="F")
    for joint, alignment in enumerate(alignments(puppet, body)):
        turns[:, joint] = np.tensordot(performance.turns[:, followed[joint]], alignment, 1)
    turns[:, puppet.trunk] = trunk_turns(performance, puppet)
    pose = Pose(puppet, turns, performance.hips * puppet.leg_length / body.leg_length)
    for side, outward_axis in (("l", AHEAD), ("r", -AHEAD)):
        pose_fingers(pose, body, side, style.hands)
        arm = puppet.below(puppet[f"upperarm_{side}"])
        leg = [puppet[f"thigh_{side}"], puppet[f"calf_{side}"]]
        for joints, carrier, degrees in ((arm, puppet.trunk[-1], style.arm_spacing), (leg, 0, style.stance)):
            if degrees:
                pose.turn(joints, matrices_from_rotvecs(turns[:, carrier] @ outward_axis * np.radians(degrees)))
    return pose


def alignments(puppet: Puppet, body: Puppet) -> Array:
    """Return the (N, 3, 3) rotations that bring the puppet's limbs from their rest pose to the body's."""
    turns = np.tile(np.eye(3), (len(puppet.names), 1, 1))
    for side in "lr":
        for limb in LIMBS:
            own_hinge = hinge(puppet, limb, side)
            bodys_hinge = hinge(body, limb, side)
            for start, end in pairwise(f"{part}_{side}" for part in limb):
                own_frame = frame_of(puppet.head(end) - puppet.head(start), own_hinge)
                bodys_frame = frame_of(body.head(end) - body.head(start), bodys_hinge)
                turns[puppet[start]] = bodys_frame @ own_frame.T
        turns[puppet.below(puppet[f"hand_{side}"])] = hand_frame(body, side) @ hand_frame(puppet, side).T
        turns[puppet.below(puppet[f"foot_{side}"])] = swing(foot_direction(puppet, side), foot_direction(body, side))
    return turns


def carries_skin(puppet: Puppet, joint: int) -> bool:
    return bool(puppet.areas @ puppet.weights[:, joint] > LEAST_SKIN)


def trunk_turns(performance: Pose, puppet: Puppet) -> Array:
    """Return the (F, T, 3, 3) rotations of the trunk's joints: the mean of the performer's over the same heights.

    A bone without skin does not bend, or a rigid torso would come apart from its arms and head.
    """
    body = performance.puppet
    bends = np.array([not joint or carries_skin(puppet, joint) for joint in puppet.trunk])
    own_bounds = _stretches(puppet, np.array(puppet.trunk)[bends])
    bodys_bounds = _stretches(body, np.array(body.trunk))
    tops = np.minimum(own_bounds[1:, None], bodys_bounds[1:])
    bottoms = np.maximum(own_bounds[:-1, None], bodys_bounds[:-1])
    overlaps = (tops - bottoms).clip(0)[bends.cumsum() - 1]

    quaternions = quaternions_from_matrices(performance.turns[:, body.trunk])
    quaternions *= np.copysign(1, dot(quaternions, quaternions[:, :1]))[..., None]  # into one hemisphere
    return matrices_from_quaternions(unit(overlaps @ quaternions))


def _stretches(puppet: Puppet, joints: Array) -> Array:
    """Return the (T + 1,) bounds of the joints' stretches of the trunk, from the hips at 0 to the shoulders at 1."""
    hips = puppet.middle("thigh")[2]
    shoulders = puppet.middle("upperarm")[2]
    levels = (puppet.heads[joints[1:], 2] - hips) / (shoulders - hips)
    starts = np.maximum.accumulate(levels.clip(0, HIGHEST_START))
    return np.r_[-PELVIS_DEPTH, starts + 1e-3 * np.arange(len(starts)), 1]  # so that no stretch is empty
