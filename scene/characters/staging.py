"""Bring a character in, and set it beside the performer."""

from pathlib import Path

import bpy
from mathutils import Vector

from ...solver.retarget.cartoons import CARTOONS, check_sources
from ..blender import roles
from ..blender.animation import animated_paths
from ..blender.file_import import import_objects
from ..take.inputs import note_input
from .cartoon_objects import add_cartoon
from .character_reading import read_character
from .members import Members, bounds, is_candidate, members_of

BROUGHT = "fleshout_brought_in"
GAP = 0.8  # metres from the performer's centre


def bring_in(context: bpy.types.Context, source: str, root: bpy.types.Object) -> Members:
    """From a file, or one of Fleshout's own by name. It stands on the take's floor, past those that are there."""
    check_sources([source])
    others = [
        obj for obj in context.scene.objects if obj.get(BROUGHT) or (obj.type == "ARMATURE" and is_candidate(obj))
    ]
    if source.lower() in CARTOONS:
        objects = add_cartoon(context, source.lower())
    else:
        objects = list(filter(is_candidate, import_objects(context, Path(source), "a character").all_objects))
    members = members_of(context.scene, objects, whole=True)
    if source.lower() not in CARTOONS and not members.main.library:
        note_input(members.main, "character", Path(source))
    vertices, origin = read_character(context, members)[0].vertices, root.matrix_world.translation
    edges = [bounds([obj])[1, 0] for obj in others]
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    start = max([origin.x + GAP * root.scale.x, *edges])
    for obj in (obj for obj in objects if obj.parent is None):
        place = obj.delta_location if "location" in animated_paths(obj) else obj.location
        place += Vector((start - low[0], origin.y - (low[1] + high[1]) / 2, origin.z - low[2]))
    for obj in members.meshes:
        obj[BROUGHT] = True
    context.view_layer.update()
    roles.select_only(context, members.main)
    return members
