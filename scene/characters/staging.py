"""Bring a character in, and set it beside the performer."""

from pathlib import Path

import bpy
from mathutils import Vector

from ...solver.retarget.cartoons import CARTOONS, check_sources
from .. import roles
from .cartoons import add_cartoon
from .files import import_character
from .members import Members, is_candidate, members_of
from .reading import read_character

GAP = 0.8  # metres from the performer's centre


def bring_in(context: bpy.types.Context, source: str, root: bpy.types.Object) -> Members:
    """From a file, or one of Fleshout's own by name. It stands on the take's floor, past those that are there."""
    check_sources([source])
    others = [obj for obj in context.scene.objects if obj.type == "ARMATURE" and is_candidate(obj)]
    own = source.lower() in CARTOONS
    objects = add_cartoon(context, source.lower()) if own else import_character(context, Path(source))
    members = members_of(context.scene, objects, whole=True)
    vertices, origin = read_character(context, members)[0].vertices, root.matrix_world.translation
    edges = [obj.matrix_world.translation.x + obj.dimensions.x / 2 for obj in others]
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    start = max([origin.x + GAP * root.scale.x, *edges])
    for obj in (obj for obj in objects if obj.parent is None):
        obj.location += Vector((start - low[0], origin.y - (low[1] + high[1]) / 2, origin.z - low[2]))
    context.view_layer.update()
    roles.select_only(context, members.main)
    return members
