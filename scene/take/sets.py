"""The meshes that a take's body rests on and stays out of."""

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ..blender import roles
from ..blender.bulk import places, triangles_of


def is_scenery(obj: bpy.types.Object) -> bool:
    return not obj.get(roles.ROLE) and (obj.type in ("MESH", "CURVE", "SURFACE", "FONT") or obj.is_instancer)


def set_triangles(
    context: bpy.types.Context, collection: bpy.types.Collection, space: bpy.types.Object | None
) -> Array:
    """(T, 3, 3) in that object's space, with modifiers and instances, as they stand on the current frame."""
    chosen, parts = set(filter(is_scenery, collection.all_objects)), []
    graph = context.evaluated_depsgraph_get()
    to_space = np.linalg.pinv(np.array(space.matrix_world)) if space else np.eye(4)
    for instance in graph.object_instances:
        owner, obj = instance.parent or instance.object, instance.object
        if owner and obj and owner.original in chosen and isinstance(mesh := obj.data, bpy.types.Mesh):
            vertices, corners = places(mesh.vertices), triangles_of(mesh)
            matrix = to_space @ np.array(instance.matrix_world)
            parts.append((vertices @ matrix[:3, :3].T + matrix[:3, 3]).astype(np.float32)[corners])
    if not sum(map(len, parts)):
        raise FleshoutError(f"The set {collection.name} has no visible faces; show its meshes, or choose another set.")
    return np.concatenate(parts)
