"""Read one mesh of an actor as a plain skin: vertices, skinning weights and shape keys, with its modifiers applied."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.export.clips import KeyKind, KeyTraits, Skin
from ...solver.runtime.progress_shares import Advance, advancing, unwatched
from ..blender import roles
from ..blender.animation import animated_paths
from ..blender.bulk import corners_of, mesh_vertices
from ..blender.shape_keys import driven_shape_keys
from ..body.face_keys import made_keys, rank_of
from ..body.face_parts import KEY_PREFIX
from ..body.heat_map import remove_heat_map
from ..body.mesh import PERFORMER_KEY, TUCKED_KEY
from ..characters.face_actions import played_keys
from ..characters.members import carrying_bone, deforming_rig, rest_in_rig
from ..flesh.driven_keys import driven_kinds


def read_skin(
    context: bpy.types.Context,
    obj: Any,
    rig: Any,
    bones: list[str],
    world_from_rig: Array,
    advance: Advance = unwatched,
) -> tuple[Skin, bpy.types.Mesh]:
    """Return the object at rest, placed by the (4, 4) `world_from_rig`, with weights for the named bones.

    It comes both as arrays and as a new mesh, which keeps the faces, UVs and materials.
    """
    world_from_mesh = world_from_rig @ rest_in_rig(obj, rig)
    copy = editable_copy(context, obj)
    keys = [copy.data.shape_keys.key_blocks[name] for name in _exported_key_names(obj)]
    _put_at_rest(copy, keys)
    depsgraph = context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        copy.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    vertices = mesh_vertices(mesh, world_from_mesh)

    # Blender cannot apply modifiers to a mesh with shape keys, so the modifiers' result is read for one key at a time.
    offsets = {}
    for key in advancing(keys, advance):
        key.value = 1
        moved = evaluated_mesh(context, copy)
        if have_same_topology(moved, mesh):
            offsets[key.name] = mesh_vertices(moved, world_from_mesh) - vertices
        else:  # as after a Decimate modifier
            offsets[key.name] = np.zeros_like(vertices)
        key.value = 0
    weights = _skinning_weights(obj, mesh, rig, bones)

    mesh.transform(Matrix(world_from_mesh.tolist()))
    if np.linalg.det(world_from_mesh) < 0:  # a reflection turns the faces inside out
        mesh.flip_normals()
    remove_heat_map(mesh)
    bpy.data.objects.remove(copy)
    return Skin(obj.name, vertices, weights, offsets, _key_traits(obj)), mesh


def _exported_key_names(obj: Any) -> list[str]:
    """Leave out the basis, muted keys, and the performer's own shape, which goes into the mesh."""
    shape_keys = obj.data.shape_keys
    if not (shape_keys and shape_keys.use_relative):
        return []
    steady = (PERFORMER_KEY, TUCKED_KEY)
    return [key.name for key in shape_keys.key_blocks[1:] if not key.mute and key.name not in steady]


def _key_traits(obj: Any) -> dict[str, KeyTraits]:
    """Return what each exported key is for. The range of an artist's key is its slider's."""
    shape_keys = obj.data.shape_keys
    kinds = driven_kinds(obj)
    driven = [block for block, _ in driven_shape_keys(obj)]
    keyed = animated_paths(shape_keys) if shape_keys else set()
    ranks = {name: rank for rank, name in enumerate(played_keys(obj))}
    traits = {}
    for name in _exported_key_names(obj):
        key = shape_keys.key_blocks[name]
        if key in kinds:
            traits[name] = KeyTraits(kinds[key], None)
        elif name in made_keys(obj):
            traits[name] = KeyTraits(KeyKind.FACE, (0 if "Blink" in name else -1, 1), face_rank=rank_of(name))
        elif obj.get(roles.ROLE) in roles.FACE_PARTS and name.startswith(KEY_PREFIX):
            traits[name] = KeyTraits(KeyKind.FACE, (max(key.slider_min, -1), 1), face_rank=rank_of(name))
        else:
            is_steady = key not in driven and key.path_from_id("value") not in keyed
            resting = key.value if is_steady else 0
            traits[name] = KeyTraits(KeyKind.ARTISTS, (key.slider_min, key.slider_max), resting, ranks.get(name))
    return traits


def _put_at_rest(copy: Any, keys: Sequence[Any]) -> None:
    """Free the copy from its armatures, and the keys from their drivers and curves."""
    for modifier in list(copy.modifiers):
        if modifier.type == "ARMATURE":
            copy.modifiers.remove(modifier)
    if copy.data.shape_keys:
        copy.data.shape_keys.animation_data_clear()
    for key in keys:
        key.slider_min = -1  # Blender clamps a value to the slider's range, which must hold zero and one
        key.slider_max = 1
        key.value = 0


def _skinning_weights(obj: Any, mesh: Any, rig: Any, bones: list[str]) -> Array:
    """Return the (V, B) weights of the object's evaluated mesh, in which each row sums to one.

    A vertex without any goes with the bone that carries the object, or else with the first bone.
    """
    is_skinned = deforming_rig(obj) == rig
    deforming = {bone.name for bone in rig.data.bones if bone.use_deform} if is_skinned else set()
    column_of_group = {group.index: bones.index(group.name) for group in obj.vertex_groups if group.name in deforming}
    weights = np.zeros((len(mesh.vertices), len(bones)), np.float32)
    for row, vertex in zip(weights, mesh.vertices):
        for entry in vertex.groups:
            if entry.group in column_of_group:
                row[column_of_group[entry.group]] = entry.weight
    carrier = carrying_bone(obj, rig)
    fallback_column = bones.index(carrier) if carrier else 0
    weights[~weights.any(axis=1), fallback_column] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def editable_copy(context: bpy.types.Context, obj: Any) -> Any:
    """Return a copy in the scene that has a mesh of its own, and that Blender evaluates with all its shape keys."""
    copy = obj.copy()
    copy.data = obj.data.copy()
    copy.hide_viewport = False
    copy.show_only_shape_key = False
    copy.animation_data_clear()
    context.scene.collection.objects.link(copy)
    return copy


def evaluated_mesh(context: bpy.types.Context, obj: Any) -> Any:
    """Return the object's mesh as it is shown. It is valid only until the scene next changes."""
    return obj.evaluated_get(context.evaluated_depsgraph_get()).data


def have_same_topology(mesh: Any, other: Any) -> bool:
    return np.array_equal(corners_of(mesh), corners_of(other))
