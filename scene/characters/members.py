"""Which objects make up a character."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ..blender import roles

NEAR = 0.03  # of a character's size: the gap across which a separate part belongs to it


@dataclass(frozen=True)
class Members:
    rig: Any  # None if there is none yet
    meshes: list[Any]

    @property
    def main(self) -> bpy.types.Object:
        return self.rig or self.meshes[0]


def is_candidate(obj: bpy.types.Object) -> bool:
    """Whether a user may mean this object as a character."""
    own = roles.take_of(obj) or obj.get(roles.ROLE) not in (None, roles.CHARACTER, roles.CHARACTER_RIG)
    return not own and obj.type in ("MESH", "ARMATURE", "EMPTY")


def rig_of(obj: Any) -> Any:
    """The armature that the object is, or is moved by."""
    while obj and obj.type != "ARMATURE":
        obj = deforming_rig(obj) or obj.parent
    return obj


def deforming_rig(obj: Any) -> Any:
    used = (modifier.object for modifier in obj.modifiers if modifier.type == "ARMATURE" and modifier.object)
    return next(used, obj.parent if obj.parent_type == "ARMATURE" else None)


def carrying_bone(obj: Any, rig: Any) -> str | None:
    """That it hangs from, or that a constraint holds it to."""
    while obj and obj != rig:
        holds = [
            (c.target, c.subtarget) for c in obj.constraints if c.type in ("CHILD_OF", "COPY_TRANSFORMS") and c.enabled
        ]
        for holder, bone in (*holds, (obj.parent, obj.parent_bone if obj.parent_type == "BONE" else "")):
            if holder == rig and bone in rig.data.bones:
                return bone
        obj = obj.parent
    return None


def rest_in_rig(obj: Any, rig: Any) -> Array:
    """(4, 4) from a part's own space to the rig's, as it is when that is at rest."""
    own = rig.matrix_world.inverted_safe() @ obj.matrix_world
    if bone := carrying_bone(obj, rig):
        own = rig.data.bones[bone].matrix_local @ rig.pose.bones[bone].matrix.inverted_safe() @ own
    return np.array(own)


def members_of(scene: bpy.types.Scene, picked: Sequence[bpy.types.Object], whole: bool = False) -> Members:
    """From any of its objects. Unrigged parts are those picked, and unless they are the `whole`
    character, those that touch a single one.
    """
    if deleted := {rig for rig in map(rig_of, picked) if rig and not rig.users_collection}:
        bpy.data.batch_remove(deleted)  # a field that names an object keeps it from being deleted whole
    family = list(dict.fromkeys(obj for each in picked for obj in (each, *each.children_recursive)))
    if rigs := [rig for rig in dict.fromkeys(map(rig_of, family)) if rig]:
        shown = [obj for obj in scene.objects if _has_faces(obj) and not obj.hide_render]
        found = [
            Members(rig, [obj for obj in shown if rig_of(obj) == rig and not _is_widget(obj, rig)]) for rig in rigs
        ]
        members = max(found, key=lambda each: (len(each.meshes), len(each.rig.data.bones)))
        if members.rig.library:
            advice = "select it, and choose Object > Library Override > Make"
            raise FleshoutError(f"{members.rig.name} is linked from another file, so it cannot be keyed; {advice}.")
        return members
    if any(obj.instance_collection for obj in picked):
        advice = "choose Object > Library Override > Make, or Apply > Make Instances Real"
        raise FleshoutError(f"{picked[0].name} is only an instance of a collection; select it, and {advice}.")
    meshes = [obj for obj in family if _has_faces(obj)]
    if not meshes:
        raise FleshoutError(f"{picked[0].name} has neither a mesh nor an armature; pick a part of the character.")
    meshes = _with_touching(meshes[0]) if len(meshes) == 1 and not whole else meshes
    if linked := [obj for obj in meshes if obj.library or obj.data.library]:
        advice = "choose Object > Relations > Make Local > All"
        raise FleshoutError(f"{linked[0].name} is linked from another file, so it cannot be rigged; {advice}.")
    return Members(None, sorted(meshes, key=lambda obj: -np.ptp(bounds([obj]), axis=0).prod()))


def bounds(objects: Sequence[bpy.types.Object]) -> Array:
    """(2, 3) the lowest and highest corner, in the scene."""
    corners = [np.c_[np.array(obj.bound_box), np.ones(8)] @ np.array(obj.matrix_world)[:3].T for obj in objects]
    return np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])


def _has_faces(obj: Any) -> bool:
    return obj.type == "MESH" and len(obj.data.polygons) > 0


def _is_widget(obj: bpy.types.Object, rig: bpy.types.Object) -> bool:
    return any(bone.custom_shape == obj for bone in rig.pose.bones)


def _with_touching(first: bpy.types.Object) -> list[bpy.types.Object]:
    """In its collection. A floor or a wall touches it too, but is far wider or has no thickness."""
    others = [obj for obj in first.users_collection[0].objects if obj.type == "MESH" and obj != first]
    others = [obj for obj in others if is_candidate(obj) and not rig_of(obj) and obj.visible_get()]
    found, boxes = [first], {obj: bounds([obj]) for obj in others}
    while True:
        low, high = bounds(found)
        size = (high - low).max()
        touching = [
            obj
            for obj, (start, end) in boxes.items()
            if obj not in found
            and (np.maximum(start - high, low - end) < NEAR * size).all()
            and (end - start).max() < 3 * size
            and end[2] - start[2] > 0.1 * (end - start).max()
        ]
        if not touching:
            return found
        found += touching
