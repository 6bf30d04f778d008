"""Key a retargeted take as an action on the character's rig."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.rotations import (
    sandwiched,
)
from ...solver.geometry.vectors import unit
from ...solver.retarget.messages import Animation
from ..blender.animation import WHOLE_FRAMES, Curves, animated_paths, beside_a_change, unmuted_strips
from ..blender.rotation_channels import channel_values, rotation_channel
from ..body.flesh_keys import key_tissue
from ..handles.key_layer import UNFIXED
from ..take.compaction import form_of_rigs, note_length

ACTIONS = "fleshout_actions"  # on a take, those that it gave; on a character's rig, those that it got
SMALLEST_TRANSLATION = 1e-4  # of the rig's size; a bone that never moves further gets no location curves
REST_TOLERANCE = 1e-5  # a channel this close to its rest value needs no key to hold it there
REST_VALUES = {
    "location": (0, 0, 0),
    "scale": (1, 1, 1),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "rotation_euler": (0, 0, 0),
}


def key_character(rig: Any, root: bpy.types.Object, animation: Animation, frames: Array, tissue: Array) -> Any:
    """Key the animation and (F, T) tissue at (F,) frames, in the action that this take gave this rig, or a new one.

    Return that action. The one that the rig played before stays in the file.
    """
    curves = Curves(_claim_action(rig, root))
    curves.keep_to_whole_frames(bool(root.get(WHOLE_FRAMES)))
    note_length(root, len(frames))
    curves.keep_compact(form_of_rigs(root))
    _key_bones(rig, curves, animation, frames)
    keyed = beside_a_change(tissue)
    key_tissue(curves, frames[keyed], tissue[keyed])
    _play(rig, curves)
    return curves.action


def actions_of(obj: bpy.types.Object) -> list[bpy.types.Action]:
    """Return the retargeted actions that a take gave, or that a character's rig got, oldest first."""
    return [entry["action"] for entry in obj.get(ACTIONS, []) if entry["action"]]


def shared_actions(root: bpy.types.Object, rig: bpy.types.Object) -> list[bpy.types.Action]:
    """Return the actions that this take gave this rig, oldest first."""
    return [action for action in actions_of(root) if action in actions_of(rig)]


def _claim_action(rig: Any, root: bpy.types.Object) -> bpy.types.Action:
    """Return the action to write, and record it as the only one that the take and the rig share."""
    shared = shared_actions(root, rig)
    # A copy of the take or of the rig lists the same action, and must go on playing it unchanged.
    exclusive = [action for action in shared if _count_of_owners(action) == 2]
    claimed = exclusive[0] if exclusive else bpy.data.actions.new(f"{root.name} on {rig.name}")
    for obj in (root, rig):
        others = [action for action in actions_of(obj) if action not in shared]
        obj[ACTIONS] = [{"action": action} for action in (*others, claimed)]
    return claimed


def _count_of_owners(action: bpy.types.Action) -> int:
    return sum(action in actions_of(obj) for obj in bpy.data.objects)


def _key_bones(rig: Any, curves: Curves, animation: Animation, frames: Array) -> None:
    """Replace the action's curves. A channel that is not animated is held at rest if anything else moves it."""
    channels = bone_channels(rig, animation)
    animated_before = animated_paths(rig)
    curves.clear()
    curves.action.pop(UNFIXED, None)
    for bone in rig.pose.bones:
        for channel in ("location", rotation_channel(bone), "scale"):
            path = bone.path_from_id(channel)
            rest = REST_VALUES[channel]
            if path in channels:
                curves.key_changes(path, bone.name, frames, channels[path])
            elif path in animated_before or not np.allclose(getattr(bone, channel), rest, atol=REST_TOLERANCE):
                curves.key(path, bone.name, frames[:1], np.array([rest]))


def _play(rig: Any, curves: Curves) -> None:
    """Make the rig show the action, unless an NLA strip plays it already."""
    animation_data = rig.animation_data_create()
    for action in (animation_data.action, curves.action):
        if action and not action.library:
            action.use_fake_user = True  # Blender does not save an action that nothing plays
    animation_data.use_tweak_mode = False  # the action is read-only while an NLA strip is tweaked
    if all(strip.action != curves.action for strip in unmuted_strips(rig)):
        curves.play_on(rig)
        animation_data.action_blend_type = "REPLACE"
        animation_data.action_influence = 1
    if not rig.data.library:
        rig.data.pose_position = "POSE"


def bone_channels(rig: Any, animation: Animation) -> dict[str, Array]:
    """Return the (F, components) values of each data path. The animation is in the world's axes, and these are local.

    Each bone keeps its rotation mode, as the rig's other actions depend on it.
    """
    rig_size = np.ptp([rig.matrix_world @ bone.head_local for bone in rig.data.bones], axis=0).max()
    channels = {}
    for index, name in enumerate(animation.bones.tolist()):
        bone = rig.pose.bones[name]
        if not is_left_to_ik(bone):
            bone_from_world = rest_rotation_from_world(rig, name)
            rotations = sandwiched(bone_from_world, animation.turns[:, index], bone_from_world.T)
            channels[bone.path_from_id(rotation_channel(bone))] = channel_values(rotations, bone.rotation_mode)
        translations = animation.shifts[:, index]
        if np.abs(translations).max() > SMALLEST_TRANSLATION * rig_size:
            location_from_world = np.linalg.inv(world_from_location(rig, bone.bone))
            channels[bone.path_from_id("location")] = translations @ location_from_world.T
    return channels


def rest_rotation_from_world(rig: Any, bone_name: str) -> Array:
    """Return the (3, 3) rotation from the world's axes to a bone's at rest, without the rig's scale."""
    world_from_bone = np.array(rig.matrix_world @ rig.data.bones[bone_name].matrix_local)
    return unit(world_from_bone[:3, :3].T)


def world_from_location(rig: Any, bone: Any) -> Array:
    """Return the (3, 3) axes of a bone's location channel: its own, or without Local Location its parent's."""
    reference = bone if bone.use_local_location else bone.parent
    world_from_reference = rig.matrix_world @ reference.matrix_local if reference else rig.matrix_world
    return np.array(world_from_reference)[:3, :3]


def is_left_to_ik(bone: Any) -> bool:
    """Return whether the bone tops a two-bone IK chain with a pole, and may not twist.

    Such IK sets the bone's whole rotation, and Blender's solver diverges if keys start it at a right angle.
    """
    constraints = [constraint for child in bone.children for constraint in child.constraints]
    chains = [constraint for constraint in constraints if constraint.type == "IK" and constraint.enabled]
    return bone.lock_ik_y and any(ik.pole_target and ik.chain_count == 2 and ik.influence == 1 for ik in chains)
