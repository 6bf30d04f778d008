"""A retargeted take as an action on the character's rig."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Quaternion

from ...solver.arrays import Array
from ...solver.geometry.rotations import quaternions_from_matrices, rotvecs_from_matrices, without_sign_jumps
from ...solver.geometry.vectors import unit
from ...solver.retarget.character_animation import Animation
from ..blender.animation import Curves, animated_paths
from ..body.flesh_keys import key_tissue

ACTIONS = "fleshout_actions"  # on a take, those that it gave; on a character's rig, those that it got
SMALLEST_SHIFT = 1e-4  # of the rig's size
AT_REST = {
    "location": (0, 0, 0),
    "scale": (1, 1, 1),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "rotation_euler": (0, 0, 0),
}


def key_character(rig: Any, root: bpy.types.Object, animation: Animation, frames: Array, tissue: Array) -> None:
    """Rewrite the action that this take gave this rig, or add one. The action that it played is kept."""
    both = [action for action in actions_of(root) if action in actions_of(rig)]
    own = next(
        (a for a in both if sum(a in actions_of(obj) for obj in bpy.data.objects) == 2), None
    )  # not a copy's too
    playing, curves = rig.animation_data_create(), Curves(own or bpy.data.actions.new(f"{root.name} on {rig.name}"))
    for obj in (root, rig):
        obj[ACTIONS] = [
            {"action": action} for action in (*(a for a in actions_of(obj) if a not in both), curves.action)
        ]
    channels = dict(_channels(rig, animation))
    disturbed = animated_paths(rig)
    curves.clear()
    for bone in rig.pose.bones:
        for channel in ("location", _rotation_channel(bone), "scale"):
            path, rest = bone.path_from_id(channel), AT_REST[channel]
            if path in channels:
                curves.key(path, bone.name, frames, channels[path])
            elif path in disturbed or not np.allclose(getattr(bone, channel), rest, atol=1e-5):
                curves.key(path, bone.name, frames[:1], np.array([rest]))
    key_tissue(curves, frames, tissue)
    for action in filter(None, (playing.action, curves.action)):
        if not action.library:
            action.use_fake_user = True
    playing.use_tweak_mode = False
    if curves.action not in [strip.action for track in playing.nla_tracks if not track.mute for strip in track.strips]:
        curves.play_on(rig)
        playing.action_blend_type, playing.action_influence = "REPLACE", 1
    if not rig.data.library:
        rig.data.pose_position = "POSE"


def actions_of(obj: bpy.types.Object) -> list[bpy.types.Action]:
    return [entry["action"] for entry in obj.get(ACTIONS, []) if entry["action"]]


def _rotation_channel(bone: Any) -> str:
    return f"rotation_{bone.rotation_mode.lower() if len(bone.rotation_mode) > 3 else 'euler'}"


def _channels(rig: Any, animation: Animation) -> Iterator[tuple[str, Array]]:
    """Each bone keeps its rotation mode, as the rig's other actions depend on it."""
    size = np.ptp([rig.matrix_world @ bone.head_local for bone in rig.data.bones], axis=0).max()
    for name, turns, shifts in zip(
        animation.bones.tolist(), animation.turns.swapaxes(0, 1), animation.shifts.swapaxes(0, 1)
    ):
        bone = rig.pose.bones[name]
        axes = unit(np.array(rig.matrix_world @ bone.bone.matrix_local)[:3, :3].T)
        if not _left_to_ik(bone):
            yield bone.path_from_id(_rotation_channel(bone)), _in_mode(axes @ turns @ axes.T, bone.rotation_mode)
        if np.abs(shifts).max() > SMALLEST_SHIFT * size:
            along = bone.bone if bone.bone.use_local_location else bone.bone.parent
            space = np.array(rig.matrix_world @ along.matrix_local if along else rig.matrix_world)[:3, :3]
            yield bone.path_from_id("location"), shifts @ np.linalg.inv(space).T


def _left_to_ik(bone: Any) -> bool:
    """IK with a pole sets the top of its chain whole. If that may not twist, keys at a right angle make it diverge."""
    constraints = [each for child in bone.children for each in child.constraints if each.type == "IK" and each.enabled]
    return bone.lock_ik_y and any(c.pole_target and c.chain_count == 2 and c.influence == 1 for c in constraints)


def _in_mode(rotations: Array, mode: str) -> Array:
    quaternions = without_sign_jumps(quaternions_from_matrices(rotations))
    quaternions *= np.copysign(1, quaternions[:, 0].sum())
    if mode == "QUATERNION":
        return quaternions
    if mode == "AXIS_ANGLE":
        rotvecs = rotvecs_from_matrices(rotations)
        return np.c_[np.linalg.norm(rotvecs, axis=1), unit(rotvecs + 1e-9)]
    eulers = [Euler((0, 0, 0), mode)]
    for quaternion in quaternions.tolist():
        eulers.append(Quaternion(quaternion).to_euler(mode, eulers[-1]))
    return np.array(eulers[1:])
