"""An actor as arrays: plain bones, skin and shape keys, whatever drives them in the scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.export.clips import Clip, Figure, Skin, composed, squared_up, transferred
from ..blender.playback import play
from ..body.heat_map import HEAT
from ..body.mesh import PERFORMER_KEY
from ..body.rig import JOINT
from ..characters.character_settings import bone_map_of
from ..characters.members import carrying_bone, deforming_rig, rest_in_rig
from .cast import Actor, in_metres, mesh_vertices, performing

CHECKED_FRAMES = 8


class Reader:
    """It adds objects to the scene, so it belongs inside `leaving_nothing`."""

    def __init__(self, context: bpy.types.Context, actor: Actor) -> None:
        self._context, self._actor, rig = context, actor, actor.rig
        self._at_rest = in_metres(context.scene, rig)
        self._at_rest[:2, 3] = 0
        bones = self._bones()
        names, self.meshes = [bone.name for bone in bones], list[Any]()
        rest = self._rest(actor, names)
        hips = bone_map_of(rig).get("pelvis") or next((bone.name for bone in bones if bone.get(JOINT) == "pelvis"), "")
        self.figure = Figure(
            rig.name,
            names,
            [names.index(bone.parent.name) if bone.parent else -1 for bone in bones],
            _rigid(rest),
            np.linalg.norm(rest[:, :3, 1], axis=1) * [bone.length for bone in bones],
            names.index(hips) if hips in names else 0,
            [self._skin(obj, names) for obj in actor.meshes],
            [],
        )

    def _bones(self) -> list[Any]:
        """Those that deform or carry something, and those above them, parents first."""
        rig = self._actor.rig
        wanted = {carrying_bone(obj, rig) for obj in self._actor.meshes} | {bone_map_of(rig).get("pelvis")}
        kept = {above for b in rig.data.bones if b.use_deform or b.name in wanted for above in (b, *b.parent_recursive)}
        return [bone for bone in rig.data.bones if bone in kept or not kept]

    def _rest(self, actor: Actor, names: Sequence[str]) -> Array:
        return self._at_rest @ np.array([actor.rig.data.bones[name].matrix_local for name in names])

    def _skin(self, obj: Any, bones: list[str]) -> Skin:
        """With its modifiers applied, to the basis and to each shape key."""
        rig, copy, carrier = self._actor.rig, _copy(self._context, obj), carrying_bone(obj, self._actor.rig)
        matrix, keys = (
            self._at_rest @ rest_in_rig(obj, rig),
            [copy.data.shape_keys.key_blocks[name] for name in _key_names(obj)],
        )
        for modifier in [modifier for modifier in copy.modifiers if modifier.type == "ARMATURE"]:
            copy.modifiers.remove(modifier)
        if copy.data.shape_keys:
            copy.data.shape_keys.animation_data_clear()
        for key in keys:
            key.slider_min, key.slider_max, key.value = -1, 1, 0
        mesh = bpy.data.meshes.new_from_object(
            self._evaluated(copy), preserve_all_data_layers=True, depsgraph=self._context.evaluated_depsgraph_get()
        )
        vertices, offsets = mesh_vertices(mesh, matrix), {}
        for key in keys:
            key.value = 1
            moved = self._evaluated(copy).data
            same = np.array_equal(_corners(moved), _corners(mesh))  # not so after Decimate, for one
            offsets[key.name], key.value = mesh_vertices(moved, matrix) - vertices if same else 0 * vertices, 0
        weights = np.zeros((len(vertices), len(bones)), np.float32)
        deforming = [bone.name for bone in rig.data.bones if bone.use_deform and deforming_rig(obj) == rig]
        columns = {group.index: bones.index(group.name) for group in obj.vertex_groups if group.name in deforming}
        for row, vertex in zip(weights, mesh.vertices):
            for member in (member for member in vertex.groups if member.group in columns):
                row[columns[member.group]] = member.weight
        weights[~weights.any(axis=1), bones.index(carrier) if carrier else 0] = 1
        mesh.transform(Matrix(matrix.tolist()))
        if np.linalg.det(matrix) < 0:
            mesh.flip_normals()
        if HEAT in mesh.color_attributes:
            mesh.color_attributes.remove(mesh.color_attributes[HEAT])
        self.meshes.append(mesh)
        bpy.data.objects.remove(copy)
        return Skin(obj.name, vertices, weights / weights.sum(axis=1, keepdims=True), offsets)

    def _evaluated(self, obj: Any) -> Any:
        return obj.evaluated_get(self._context.evaluated_depsgraph_get())

    def add_clip(self, actor: Actor, frames: Array) -> float:
        """Of the same character, or of any take's body. Returns the metres by which it misses the scene's skin."""
        scene, rig, figure = self._context.scene, actor.rig, self.figure
        names = figure.bones if rig == self._actor.rig else _like_bones(self._actor.rig, rig, figure.bones)
        rows, sources = [rig.pose.bones.find(name) for name in names], _key_sources(self._context, actor.meshes)
        wanted = [(own, name) for own, skin in enumerate(figure.skins) for name in skin.keys]
        blocks = [(own < len(sources) and sources[own].data.shape_keys, name) for own, name in wanted]
        keys = [shapes and shapes.key_blocks.get(name) for shapes, name in blocks]
        poses, values = np.empty((len(frames), len(rows), 4, 4)), np.empty((len(frames), len(keys)), np.float32)
        matrices = np.empty((len(rig.pose.bones), 4, 4), np.float32)
        others = [obj for obj in scene.objects if obj.type == "MESH" and obj not in sources]
        with performing([actor]):
            for index in play(scene, frames, [rig, *sources], others):
                rig.pose.bones.foreach_get("matrix", matrices.ravel())
                poses[index] = in_metres(scene, rig) @ matrices[rows].swapaxes(1, 2)
                values[index] = [key.value if key else 0 for key in keys]
            bpy.data.batch_remove(sources)
            rest = self._rest(actor, names)
            clip = Clip(actor.take.name, poses @ np.linalg.inv(rest) @ _rigid(rest), values)
            same = rig == self._actor.rig or np.allclose(_rigid(rest), figure.rest, atol=1e-5)
            figure.clips.append(clip if same else transferred(clip, _rigid(rest), figure))
            return self._miss(clip, frames) if rig == self._actor.rig else 0

    def _miss(self, clip: Clip, frames: Array) -> float:
        scene, meshes, figure = self._context.scene, self._actor.meshes, self.figure
        some, misses = np.unique(np.linspace(0, len(frames) - 1, CHECKED_FRAMES).astype(int)), [0.0]
        plain = replace(clip, poses=figure.world(composed(*figure.local(clip.poses[some]))), values=clip.values[some])
        for index in play(scene, frames[some], [self._actor.rig, *meshes]):
            for obj, mesh, posed in zip(meshes, self.meshes, figure.posed(plain, index)):
                shown = mesh_vertices(self._evaluated(obj).data, in_metres(scene, obj))
                alike = np.array_equal(_corners(self._evaluated(obj).data), _corners(mesh))
                misses += [np.linalg.norm(shown - posed, axis=1).max()] if alike else []
        return float(max(misses))


def _rigid(matrices: Array) -> Array:
    return composed(matrices[:, :3, 3], squared_up(matrices[:, :3, :3]))


def _corners(mesh: Any) -> Array:
    corners = np.empty(len(mesh.loops), np.int32)
    mesh.attributes[".corner_vert"].data.foreach_get("value", corners)
    return corners


def _key_names(obj: Any) -> list[str]:
    """The performer's own shape goes into the mesh."""
    keys = obj.data.shape_keys
    blocks = keys.key_blocks[1:] if keys and keys.use_relative else []
    return [key.name for key in blocks if not key.mute and key.name != PERFORMER_KEY]


def _copy(context: bpy.types.Context, obj: Any) -> Any:
    copy = obj.copy()
    copy.data, copy.hide_viewport, copy.show_only_shape_key = obj.data.copy(), False, False
    copy.animation_data_clear()
    context.scene.collection.objects.link(copy)
    return copy


def _key_sources(context: bpy.types.Context, meshes: Sequence[Any]) -> list[Any]:
    """Copies without vertices, whose shape keys take the same values in a fraction of the time."""
    sources = [_copy(context, obj) for obj in meshes]
    for source in sources:
        source.modifiers.clear()
        source.data.clear_geometry()
    return sources


def _like_bones(first: Any, other: Any, names: Sequence[str]) -> list[str]:
    """What another take's rig calls the same joints; a bone that it lacks goes with the one above."""
    called = {bone.get(JOINT, bone.name): bone.name for bone in reversed(other.data.bones)}
    lines = ([bone, *bone.parent_recursive] for bone in (first.data.bones[name] for name in names))
    joints = ([bone.get(JOINT, bone.name) for bone in line] for line in lines)
    return [next((called[joint] for joint in line if joint in called), other.data.bones[0].name) for line in joints]
