"""A character's objects as arrays, at rest. The objects themselves are not touched: copies are evaluated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.retarget.character import INFLUENCES, Character
from ..blender.bulk import places, triangles_of
from .members import Members, deforming_rig


@dataclass(frozen=True, eq=False)
class Part:
    """One mesh. A Mirror modifier's vertices follow its own, which start at `first` among the character's."""

    name: str
    first: int
    count: int
    matrix: Array  # (4, 4) from its space to the scene's, at rest


@contextmanager
def copies(scene: bpy.types.Scene, objects: Sequence[bpy.types.Object]) -> Iterator[list[Any]]:
    """Enabled in the scene, whatever hides the originals, and without their keys."""
    made = [obj.copy() for obj in objects]
    try:
        for obj in made:
            if playing := obj.animation_data:
                playing.use_tweak_mode = False
                playing.action, playing.use_nla = None, False
            scene.collection.objects.link(obj)
            obj.hide_viewport = False
        yield made
    finally:
        bpy.data.batch_remove(made)


def read_character(context: bpy.types.Context, members: Members) -> tuple[Character, list[Part]]:
    rig, name = members.rig, members.main.name
    context.view_layer.update()
    bones = list(rig.data.bones) if rig else []
    numbers = {bone.name: number for number, bone in enumerate(bones)}
    columns, parts, first = [], [], 0
    with copies(context.scene, members.meshes) as plain:
        for copy in plain:
            for modifier in [each for each in copy.modifiers if each.type != "MIRROR"]:
                copy.modifiers.remove(modifier)
            copy.show_only_shape_key = copy.show_only_shape_key and not copy.active_shape_key_index
        graph = context.evaluated_depsgraph_get()
        for obj, copy in zip(members.meshes, plain):
            mesh, (matrix, carrier) = copy.evaluated_get(graph).data, _at_rest(obj, rig)
            vertices, triangles = places(mesh.vertices), triangles_of(mesh)
            skinned = bool(rig and deforming_rig(obj) == rig)
            deforming = (
                {g.index: numbers[g.name] for g in obj.vertex_groups if _deforms(rig, g.name)} if skinned else {}
            )
            weights = _weights(mesh, deforming, numbers.get(carrier))
            world = vertices @ matrix[:3, :3].T + matrix[:3, 3]
            columns.append((world, triangles + first, np.full(len(world), skinned), *weights))
            parts.append(Part(obj.name, first, len(obj.data.vertices), matrix))
            first += len(world)
    empty = (np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros(0, bool), *_weights(None, {}, None))
    character = Character(name, *(np.concatenate(column) for column in zip(empty, *columns)))
    if not rig:
        return character, parts
    if not bones:
        raise FleshoutError(f"{name} has no bones; pick the character's own armature.")
    parents = np.array([numbers[bone.parent.name] if bone.parent else -1 for bone in bones])
    heads = np.array([rig.matrix_world @ bone.head_local for bone in bones])
    character = replace(character, bones=np.array(list(numbers)), parents=parents, heads=heads)
    if not character.shares.any():
        deforming_bones = np.array([n for n, bone in enumerate(bones) if bone.use_deform] or range(len(bones)))
        tails = np.array([rig.matrix_world @ bones[number].tail_local for number in deforming_bones])
        return character.with_stand_in_skin(deforming_bones, tails), []
    return character, parts


def _deforms(rig: Any, name: str) -> bool:
    return name in rig.data.bones and rig.data.bones[name].use_deform


def _at_rest(obj: Any, rig: Any) -> tuple[Array, str]:
    """An object's (4, 4) matrix with the rig at rest, and the bone that it hangs on, if any."""
    hanging = obj
    while hanging.parent and hanging.parent != rig:
        hanging = hanging.parent
    if not (rig and hanging.parent_type == "BONE" and (bone := rig.pose.bones.get(hanging.parent_bone))):
        return np.array(obj.matrix_world), ""
    posed, rest = np.array(rig.matrix_world @ bone.matrix), np.array(rig.matrix_world @ bone.bone.matrix_local)
    return rest @ np.linalg.pinv(posed) @ np.array(obj.matrix_world), bone.name


def _weights(mesh: Any, bones: dict[int, int], carrier: int | None) -> tuple[Array, Array]:
    """Carriers and shares. `bones` has the bone of each deforming vertex group; `carrier` gets what they leave."""
    count = len(mesh.vertices) if mesh else 0
    carriers, shares = np.zeros((count, INFLUENCES), int), np.zeros((count, INFLUENCES))
    for index, vertex in enumerate(mesh.vertices if bones else ()):
        pairs = sorted(((g.weight, bones[g.group]) for g in vertex.groups if g.group in bones), reverse=True)
        for place, (weight, bone) in enumerate(pairs[:INFLUENCES]):
            carriers[index, place], shares[index, place] = bone, weight
    if carrier is not None:
        carriers[~shares.any(axis=1)], shares[~shares.any(axis=1), 0] = carrier, 1
    return carriers, shares / shares.sum(axis=1, keepdims=True).clip(1e-12)
