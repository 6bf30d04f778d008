"""The armature, weights, correctives and landmark empties that an unrigged character is given."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.geometry.vectors import unit
from ...solver.retarget.job import NewRig
from ...solver.retarget.joint_landmarks import LANDMARKS
from ..blender import roles
from ..blender.drivers import drive_by_rotation, linear_in_rotation
from ..body.flesh_keys import set_offsets
from ..body.mesh import skin_to
from ..body.rig import editing
from .character_reading import Part
from .members import Members, deforming_rig
from .tissue_keys import local_offsets

RIGGED_AT = "fleshout_rigged_at"  # on a rig that Fleshout made: its landmarks, in its own space
LANDMARK_SIZE = 0.015  # of the character's


def landmarks_of(members: Members) -> dict[str, bpy.types.Object]:
    children = (child for owner in filter(None, (members.rig, *members.meshes)) for child in owner.children)
    return {obj[roles.LABEL]: obj for obj in children if obj.get(roles.ROLE) == roles.LANDMARK and obj.users_collection}


def placed_landmarks(members: Members) -> Array | None:
    """(L, 3) in the scene, if the character is to be rigged from them: it has no rig yet, or they were moved."""
    if not (empties := landmarks_of(members)):
        return None
    if lacking := [name for name in LANDMARKS if name not in empties]:
        raise FleshoutError(f"The landmark {lacking[0]} of {members.main.name} is gone; click Landmarks to restore it.")
    places = np.array(
        [(obj.parent.matrix_world @ obj.matrix_parent_inverse) @ obj.location for obj in map(empties.get, LANDMARKS)]
    )
    before = rigged_landmarks(members)
    return None if before is not None and np.abs(places - before).max() < 1e-4 * np.ptp(before) else places


def rigged_landmarks(members: Members) -> Array | None:
    """(L, 3) those that its rig was made from, if Fleshout made it."""
    if not (members.rig and RIGGED_AT in members.rig):
        return None
    matrix = np.array(members.rig.matrix_world)
    return np.reshape(members.rig[RIGGED_AT], (-1, 3)) @ matrix[:3, :3].T + matrix[:3, 3]


def add_landmarks(members: Members, places: Array) -> None:
    """Those that it lacks."""
    known, parent = landmarks_of(members), members.main
    for name, place in zip(LANDMARKS, places):
        if name not in known:
            obj = roles.add_object(f"Landmark {name}", None, roles.LANDMARK, parent)
            obj[roles.LABEL], obj.location, obj.matrix_parent_inverse = name, place, parent.matrix_world.inverted_safe()
            obj.empty_display_type, obj.empty_display_size = "SPHERE", LANDMARK_SIZE * np.ptp(places, axis=0).max()
            obj.show_in_front = True


def put_rig(context: bpy.types.Context, members: Members, parts: Sequence[Part], new: NewRig) -> Any:
    """Make the character's rig, or make the one that it got before anew."""
    rig, character = members.rig, new.character
    if not rig:
        home = members.main.users_collection[0]
        alone = {obj for obj in home.objects if obj.type == "MESH"} == set(members.meshes) and len(members.meshes) > 1
        name = f"{home.name if alone else members.main.name} Rig"
        armature = bpy.data.armatures.new(name)
        rig = bpy.data.objects.new(name, armature)
        home.objects.link(rig)
        rig.location, armature.display_type = (*character.heads[0, :2], character.vertices[:, 2].min()), "STICK"
        context.view_layer.update()
    to_rig, names = np.linalg.inv(rig.matrix_world), character.bones.tolist()
    heads, tails, landmarks = (
        p @ to_rig[:3, :3].T + to_rig[:3, 3] for p in (character.heads, new.tails, new.landmarks)
    )
    rig[RIGGED_AT], across = landmarks.ravel().tolist(), heads[names.index("thigh_l")] - heads[names.index("thigh_r")]
    with editing(context, rig.data):
        bones = rig.data.edit_bones
        for name, parent, head, tail in zip(names, character.parents, heads, tails):
            bone = bones.get(name) or bones.new(name)
            bone.head, bone.tail, bone.parent = head, tail, bones[names[parent]] if parent >= 0 else None
            ahead = np.cross(heads[0] - heads[names.index("head")], across)
            bone.align_roll(ahead if abs(unit(tail - head) @ unit(ahead)) < 0.8 else np.cross(ahead, across))
    context.view_layer.update()
    for obj in landmarks_of(members).values():
        obj.hide_viewport = True
    for part in parts:
        _skin(bpy.data.objects[part.name], rig, part, new)
    return rig


def put_correctives(rig: Any, part: Part, new: NewRig) -> None:
    obj: Any = bpy.data.objects[part.name]
    keys = new.correctives
    for index, (bone, form, offsets) in enumerate(
        zip(keys.bones.tolist(), keys.forms, local_offsets(part, keys.offsets))
    ):
        name, known = f"Pose {bone} {(keys.bones[:index] == bone).sum()}", obj.data.shape_keys
        if np.abs(offsets).max() > 1e-3 * np.ptp(obj.bound_box) or (known and name in known.key_blocks):
            axes = unit(np.array(rig.matrix_world @ rig.data.bones[bone].matrix_local)[:3, :3].T)
            drive_by_rotation(
                set_offsets(obj, name, offsets), "value", linear_in_rotation(axes @ form @ axes.T), rig, bone
            )


def _skin(obj: Any, rig: Any, part: Part, new: NewRig) -> None:
    rows, character = slice(part.first, part.first + part.count), new.character
    if deforming_rig(obj) != rig:
        for group in (group for group in obj.vertex_groups if group.name in character.bones):
            group.name = f"{group.name} (before rigging)"
        if obj.parent is None or obj.parent.type != "MESH":
            above = obj.parent.matrix_world @ obj.matrix_parent_inverse if obj.parent else Matrix()
            if obj.parent and rig.parent is None:
                rig.parent, rig.matrix_parent_inverse = obj.parent, obj.parent.matrix_world.inverted_safe()
            obj.parent, obj.matrix_parent_inverse = rig, rig.matrix_world.inverted_safe() @ above
    weights = np.zeros((part.count, len(character.bones)))
    np.put_along_axis(weights, character.carriers[rows], character.shares[rows], axis=1)
    skin_to(obj, rig, character.bones.tolist(), weights * (weights > 1e-3))
