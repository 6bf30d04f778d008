"""The performer's skinned mesh: the neutral body, with their own shape as a shape key."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.model import BODY_NAME, MATERIALS, BodyModel
from ..blender import roles
from ..blender.bulk import places
from ..take.orphans import adopt_body
from .rig import bone_names

PERFORMER_KEY = "Performer"
MODEL = "fleshout_model"  # on a take and on its mesh: the name of the body model
LOOKS = {  # linear colour and roughness
    "Suit": ((0.07, 0.15, 0.28, 1), 0.65),
    "Skin": ((0.52, 0.33, 0.23, 1), 0.55),
    "Shoes": ((0.04, 0.04, 0.045, 1), 0.6),
    "Eyes": ((0.45, 0.3, 0.22, 1), 0.3),
}


def fit_mesh(rig: bpy.types.Object, body: BodyModel, shape: Array) -> list[str]:
    """Give the rig a body, or change only the performer's shape key on the one it has. Returns warnings."""
    obj = roles.own(rig, roles.BODY) or _adopted(rig, body)
    warnings = []
    if obj and obj.get(MODEL, BODY_NAME) != body.name:
        warnings.append(f"{obj.name} is of another body model, so it is hidden and a new body takes its place.")
        obj.pop(roles.ROLE, None)
        obj.hide_viewport, obj.hide_render, obj = True, True, None
    if obj and (len(_mesh(obj).vertices) != len(body.template) or not _performer_key(obj)):
        warnings.append(f"{obj.name} has other vertices or no {PERFORMER_KEY} key, so a new body stands beside it.")
        obj.pop(roles.ROLE, None)
        obj = None
    obj = obj or _add_mesh(rig, body)
    key = _performer_key(obj)
    key.points.foreach_set("co", (places(key.relative_key.points) + body.rest_vertices(shape) - body.template).ravel())
    key.value = 1
    _mesh(obj).update()
    return warnings


def plain_material(name: str, colour: tuple[float, ...], roughness: float) -> bpy.types.Material:
    material: bpy.types.Material | None = bpy.data.materials.get(name)
    if material is None:
        material = bpy.data.materials.new(name)
        material.diffuse_color, material.roughness = colour, roughness
        if bpy.app.version < (5, 0):
            material.use_nodes = True
        shader: Any = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
        shader.inputs["Base Color"].default_value, shader.inputs["Roughness"].default_value = colour, roughness
    return material


def body_mesh(name: str, body: BodyModel, vertices: Array) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices.tolist(), [], body.quads.tolist(), shade_flat=False)
    if len(body.uvs):
        mesh.uv_layers.new(name="UVMap").data.foreach_set("uv", body.uvs.ravel())
    for material in MATERIALS:
        mesh.materials.append(plain_material(f"Fleshout {material}", *LOOKS[material]))
    mesh.polygons.foreach_set("material_index", body.quad_materials.astype(np.int32))
    return mesh


def skin_to(obj: Any, rig: bpy.types.Object, bones: list[str], weights: Array) -> None:
    """With (V, B) weights. An Armature modifier that it lacks comes before all others but Mirror."""
    for bone, column in zip(bones, weights.T):
        if group := obj.vertex_groups.get(bone):
            group.remove(range(len(weights)))
        add, vertices = (group or obj.vertex_groups.new(name=bone)).add, np.flatnonzero(column)
        for vertex, weight in zip(vertices.tolist(), column[vertices].tolist()):
            add((vertex,), weight, "REPLACE")
    if own := [
        modifier for modifier in obj.modifiers if modifier.type == "ARMATURE" and modifier.object in (rig, None)
    ]:
        own[0].object = rig
    else:
        obj.modifiers.new("Armature", "ARMATURE").object = rig
        mirrors = [index for index, modifier in enumerate(obj.modifiers) if modifier.type == "MIRROR"]
        obj.modifiers.move(len(obj.modifiers) - 1, max(mirrors, default=-1) + 1)


def _adopted(rig: bpy.types.Object, body: BodyModel) -> Any:
    """Bind the body whose rig was deleted to this one, so that its materials, modifiers and shape keys stay."""
    obj = adopt_body(rig)
    if obj is None:
        return None
    bones = bone_names(rig, body)
    was_renamed = any(bone not in obj.vertex_groups for bone in bones)  # the groups follow their bones' names
    if was_renamed and len(obj.data.vertices) == len(body.weights):
        skin_to(obj, rig, bones, body.weights)
    return obj


def _mesh(obj: bpy.types.Object) -> Any:
    return obj.data


def _performer_key(obj: bpy.types.Object) -> Any:
    keys = _mesh(obj).shape_keys
    return keys and keys.key_blocks.get(PERFORMER_KEY)


def _add_mesh(rig: bpy.types.Object, body: BodyModel) -> bpy.types.Object:
    name = f"{roles.take_of(rig).name} Body"
    obj = roles.add_own(name, body_mesh(name, body, body.template), roles.BODY, rig)
    obj[MODEL] = body.name
    skin_to(obj, rig, bone_names(rig, body), body.weights)
    for key in ("Basis", PERFORMER_KEY):
        obj.shape_key_add(name=key, from_mix=False)
    return obj
