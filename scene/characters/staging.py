"""Bring a character in, and set it beside the performer."""

from collections.abc import Sequence
from pathlib import Path

import bpy
from mathutils import Vector

from ...solver.arrays import Array
from ...solver.retarget.cartoons import CARTOONS, check_sources
from ..blender import roles
from ..blender.animation import animated_paths
from ..blender.file_import import import_objects
from ..take.inputs import note_input
from .cartoon_objects import add_cartoon
from .character_reading import read_character
from .members import Members, bounds, is_candidate, members_of

BROUGHT_IN = "fleshout_brought_in"  # on the meshes of a character that was placed here
CLEARANCE = 0.8  # metres along X from the take's origin to the first character


def bring_in(context: bpy.types.Context, source: str, root: bpy.types.Object) -> Members:
    """Add a character from a file, or one of Fleshout's own by name. It stands on the take's floor, past the others."""
    check_sources([source])
    others = [obj for obj in context.scene.objects if _is_of_a_character(obj)]
    is_cartoon = source.lower() in CARTOONS
    if is_cartoon:
        objects = add_cartoon(context, source.lower())
    else:
        collection = import_objects(context, Path(source), "a character")
        objects = [obj for obj in collection.all_objects if is_candidate(obj)]
    members = members_of(context.scene, objects, whole=True)
    if not is_cartoon and not members.main.library:
        note_input(members.main, "character", Path(source))

    character, _ = read_character(context, members)
    offset = _offset_into_row(character.vertices, root, others)
    for obj in objects:
        if obj.parent is None:
            _translate(obj, offset)
    for obj in members.meshes:
        obj[BROUGHT_IN] = True
    context.view_layer.update()
    roles.select_only(context, members.main)
    return members


def _is_of_a_character(obj: bpy.types.Object) -> bool:
    return bool(obj.get(BROUGHT_IN)) or (obj.type == "ARMATURE" and is_candidate(obj))


def _offset_into_row(vertices: Array, root: bpy.types.Object, others: Sequence[bpy.types.Object]) -> Vector:
    """Return the translation that stands (V, 3) vertices at the +X end of the row that starts at the take."""
    origin = root.matrix_world.translation
    far_sides = [bounds([obj])[1, 0] for obj in others]
    row_end = max([origin.x + CLEARANCE * root.scale.x, *far_sides])
    low = vertices.min(axis=0)
    high = vertices.max(axis=0)
    return Vector((row_end - low[0], origin.y - (low[1] + high[1]) / 2, origin.z - low[2]))


def _translate(obj: bpy.types.Object, offset: Vector) -> None:
    if "location" in animated_paths(obj):  # its keys would overwrite a new location
        obj.delta_location += offset
    else:
        obj.location += offset
