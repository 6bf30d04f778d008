"""The performer's armature."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.model import BodyModel
from ...solver.geometry.vectors import unit
from ..blender import roles
from ..blender.drivers import drive_by_rotation

JOINT = "fleshout_joint"  # on each bone, so that the animator may rename it
BONE_GROUPS = {"Twist": ("_twist_",), "Fingers": ("index_", "middle_", "ring_", "pinky_", "thumb_"), "Body": ("",)}


def fit_rig(
    context: bpy.types.Context, root: bpy.types.Object, body: BodyModel, shape: Array, performer_shape: Array
) -> bpy.types.Object:
    """The take's rig, made if it has none, with its bones at `shape`'s joints.

    They point as the performer's do on any body, so that the solve's rotations hold for all.
    """
    rig = roles.own(root, roles.RIG)
    if rig is None:
        roles.forget_deleted(root, roles.RIG)
        name = f"{root.name} Rig"
        made = bpy.data.armatures.new(name)
        made.display_type = "STICK"
        rig = roles.add_own(name, made, roles.RIG, root)
        if cloud := roles.own(root, roles.CLOUD):
            rig.matrix_parent_inverse, rig.matrix_basis = cloud.matrix_parent_inverse, cloud.matrix_basis
    armature: Any = rig.data
    names, heads, tails = bone_names(rig, body), body.rest_joints(shape), body.rest_tails(shape)
    with editing(context, armature):
        bones = armature.edit_bones
        for joint, (name, axes) in enumerate(zip(names, bone_axes(body, performer_shape))):
            if name not in bones:
                bone = bones.new(name)
                bone[JOINT] = name
                bone.parent = bones[names[rig_parents(body, joint)[0]]] if joint else None
                group = next(group for group, parts in BONE_GROUPS.items() if any(part in name for part in parts))
                (armature.collections_all.get(group) or armature.collections.new(group)).assign(bone)
                armature.collections_all[group].is_visible = group == "Body"
            bones[name].head = heads[joint]
            bones[name].tail = heads[joint] + axes[:, 1] * np.linalg.norm(tails[joint] - heads[joint])
            bones[name].align_roll(axes[:, 2])
    context.view_layer.update()
    _drive_forearm_twist(rig, body, bone_axes(body, performer_shape))
    return rig


def rest_axes(rig: bpy.types.Object, body: BodyModel) -> Array:
    """(J, 3, 3) with each bone's X, Y and Z as columns."""
    armature: Any = rig.data
    return np.array([armature.bones[name].matrix_local for name in bone_names(rig, body)])[:, :3, :3]


def _drive_forearm_twist(rig: bpy.types.Object, body: BodyModel, axes: Array) -> None:
    """The forearm's twist bones follow the hand, so that the wrist does not pinch however it is posed."""
    names = bone_names(rig, body)
    for side in "lr":
        hand, turns = body.joint_index(f"hand_{side}"), body.angle_axes[..., body.angle_index(f"forearm_{side}.twist")]
        along = "{:.5f}*x{:+.5f}*y{:+.5f}*z".format(*turns[body.parents[hand]] @ axes[hand])
        for joint in np.flatnonzero(turns.any(axis=1)):
            bone, share = rig.pose.bones[names[joint]], np.linalg.norm(turns[joint])
            half_angle = f"{share:.3f}*atan2(({along})*(1-2*(w<0)), abs(w))"
            factors = unit(turns[joint]) @ axes[joint]
            for index, part in enumerate(["cos", *(f"{factor:.5f}*sin" for factor in factors)]):
                drive_by_rotation(bone, "rotation_quaternion", f"{part}({half_angle})", rig, names[hand], index)


def bone_names(rig: bpy.types.Object, body: BodyModel) -> list[str]:
    """What each of the body's joints is now called in the rig."""
    armature: Any = rig.data
    renamed = {bone.get(JOINT): bone.name for bone in reversed(armature.bones)}
    return [name if name in armature.bones else renamed.get(name, name) for name in body.joint_names.tolist()]


def bone_axes(body: BodyModel, shape: Array) -> Array:
    """(J, 3, 3) with the bones' X, Y and Z as columns: Y along the bone, and X the axis that it mostly bends about."""
    along = unit(body.rest_tails(shape) - body.rest_joints(shape))
    ahead = unit(np.cross(body.hinges, along))
    return np.stack([np.cross(along, ahead), along, ahead], axis=2)


def rig_parents(body: BodyModel, joint: int) -> list[int]:
    """A bone's parent in the rig, then any twist bone between them in the model: engines want those as leaves."""
    parent = body.parents[joint]
    return [body.parents[parent], parent] if joint and "_twist_" in body.joint_names[parent] else [parent]


@contextmanager
def editing(context: bpy.types.Context, armature: bpy.types.Armature) -> Iterator[None]:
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
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode=mode)
