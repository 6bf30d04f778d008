"""The performer's armature and its action."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ..solver.arrays import Array, quaternion_product, unit
from ..solver.body.model import BodyModel
from ..solver.solution import Solution
from . import roles
from .animation import Curves

OWN_ACTION, ERROR = "fleshout_action", "fleshout_error_mm"
BONE_GROUPS = {"Twist": ("_twist_",), "Fingers": ("index_", "middle_", "ring_", "pinky_", "thumb_"), "Body": ("",)}


def fit_rig(context: bpy.types.Context, root: bpy.types.Object, body: BodyModel, shape: Array) -> bpy.types.Object:
    """The take's rig, made if it has none, with its bones at this shape's joints."""
    rig = next(iter(roles.children(root, roles.RIG)), None)
    if rig is None:
        made = bpy.data.armatures.new(f"{root.name} Rig")
        made.display_type = "STICK"
        rig = roles.add_object(made.name, made, roles.RIG, root)
    armature: Any = rig.data
    names, heads, tails = body.joint_names.tolist(), body.rest_joints(shape), body.rest_tails(shape)
    with _editing(context, armature):
        bones = armature.edit_bones
        for joint, (name, axes) in enumerate(zip(names, _bone_axes(body, shape))):
            if name not in bones:
                bone = bones.new(name)
                bone.parent = bones[names[_rig_parents(body, joint)[0]]] if joint else None
                group = next(group for group, parts in BONE_GROUPS.items() if any(part in name for part in parts))
                (armature.collections_all.get(group) or armature.collections.new(group)).assign(bone)
                armature.collections_all[group].is_visible = group == "Body"
            bones[name].head, bones[name].tail = heads[joint], tails[joint]
            bones[name].align_roll(axes[:, 2])
    context.view_layer.update()
    return rig


def key_rig(rig: bpy.types.Object, body: BodyModel, solution: Solution, frames: Array) -> None:
    """Rewrite the rig's own action wherever it is in use. Other actions, and curves that others added, stay."""
    action = rig.get(OWN_ACTION) or bpy.data.actions.new(f"{rig.parent.name} Solve")
    rig[OWN_ACTION], curves, old_range = action, Curves(action), action.frame_range[:]
    shape = solution.performer.shape
    for joint, (name, axes) in enumerate(zip(body.joint_names.tolist(), _bone_axes(body, shape))):
        turn, path = solution.rotations[:, joint], f'pose.bones["{name}"]'
        if not turn[:, 1:].any() and not curves.find(f"{path}.rotation_quaternion"):
            continue  # fingers that stay relaxed are left free to pose
        for skipped in _rig_parents(body, joint)[1:]:
            turn = quaternion_product(solution.rotations[:, skipped], turn)
        moves = np.r_[True, np.diff(turn, axis=0).any(axis=1), True]
        keyed = moves[:-1] | moves[1:]
        curves.key(f"{path}.rotation_quaternion", name, frames[keyed], np.c_[turn[:, 0], turn[:, 1:] @ axes][keyed])
        if not joint:
            curves.key(f"{path}.location", name, frames, (solution.translations - body.rest_joints(shape)[0]) @ axes)
        rig.pose.bones[name].rotation_mode = "QUATERNION"
    rig[ERROR] = 0.0
    errors = np.nan_to_num(np.array(solution.report["frame_errors_mm"], float))
    curves.key(f'["{ERROR}"]', "Fit", frames, errors[:, None])

    playing = rig.animation_data_create()
    strips = [strip for track in playing.nla_tracks for strip in track.strips if strip.action == action]
    for strip in strips:
        if np.allclose((strip.action_frame_start, strip.action_frame_end), old_range):
            _span_whole_action(strip, old_range[0])
    if not strips and playing.action is None:
        curves.play_on(rig)


def _span_whole_action(strip: bpy.types.NlaStrip, old_start: float) -> None:
    start, end = strip.action.frame_range[:]
    if not np.allclose((start, end), (strip.action_frame_start, strip.action_frame_end)):
        strip.action_frame_end = max(end, strip.action_frame_end)  # each end is clamped by the other
        strip.action_frame_start, strip.action_frame_end = start, end
        strip.frame_start_ui += (start - old_start) * strip.scale


def _bone_axes(body: BodyModel, shape: Array) -> Array:
    """(J, 3, 3) with the bones' X, Y and Z as columns: Y along the bone, and X the axis that it mostly bends about."""
    along = unit(body.rest_tails(shape) - body.rest_joints(shape))
    ahead = unit(np.cross(body.hinges, along))
    return np.stack([np.cross(along, ahead), along, ahead], axis=2)


def _rig_parents(body: BodyModel, joint: int) -> list[int]:
    """A bone's parent in the rig, then any twist bone between them in the model: engines want those as leaves."""
    parent = body.parents[joint]
    return [body.parents[parent], parent] if joint and "_twist_" in body.joint_names[parent] else [parent]


@contextmanager
def _editing(context: bpy.types.Context, armature: bpy.types.Armature) -> Iterator[None]:
    """Edit mode through a stand-in object, as the rig itself may be hidden. The user's mode and selection return."""
    objects = context.view_layer.objects
    active, selected = objects.active, list(objects.selected)
    mode = active.mode if active else "OBJECT"
    if mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for obj in selected:
        obj.select_set(False)
    stand_in = bpy.data.objects.new("Fleshout", armature)
    context.scene.collection.objects.link(stand_in)
    objects.active = stand_in
    mirrored, armature.use_mirror_x = armature.use_mirror_x, False
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        yield
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")
        bpy.data.objects.remove(stand_in)
        armature.use_mirror_x, objects.active = mirrored, active
        for obj in selected:
            obj.select_set(True)
        if mode == "POSE":
            bpy.ops.object.mode_set(mode="POSE")
