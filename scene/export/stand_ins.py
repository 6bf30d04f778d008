"""Figures as plain objects, for Blender's exporters."""

from collections.abc import Sequence
from typing import Any

import bpy
from mathutils import Matrix

from ...solver.export.clips import Figure
from ...solver.export.keying import keyed
from ...solver.geometry.rotations import quaternion_product, quaternions_from_matrices
from ..blender.animation import Curves
from ..body.flesh_keys import set_offsets
from ..body.mesh import skin_to
from ..body.rig import editing


def add_stand_in(context: bpy.types.Context, scene: Any, figure: Figure, meshes: Sequence[Any]) -> list[Any]:
    """The rig and then the meshes, at rest, in the units of `scene`."""
    scale, armature = 1 / scene.unit_settings.scale_length, bpy.data.armatures.new(figure.name)
    with editing(context, armature):
        for name, parent, rest, length in zip(figure.bones, figure.parents, figure.rest, figure.lengths):
            bone = armature.edit_bones.new(name)
            bone.head, bone.tail = scale * rest[:3, 3], scale * (rest[:3, 3] + rest[:3, 1] * max(length, 0.005))
            bone.align_roll(rest[:3, 2])
            bone.parent = armature.edit_bones[figure.bones[parent]] if parent >= 0 else None
    objects = [bpy.data.objects.new(figure.name, armature)]
    for skin, mesh in zip(figure.skins, meshes):
        mesh.transform(Matrix.Scale(scale, 4))
        objects.append(obj := bpy.data.objects.new(skin.name, mesh))
        obj.parent, mesh.name = objects[0], skin.name
        obj.vertex_groups.clear()
        skin_to(obj, objects[0], figure.bones, skin.weights)
        for name, offsets in skin.keys.items():
            set_offsets(obj, name, scale * offsets).value = 0
    for obj in objects:
        scene.collection.objects.link(obj)
    scene.view_layers[0].update()
    return objects


def key_stand_in(objects: Sequence[Any], figure: Figure) -> None:
    """With its first clip, from frame zero, for a scene in metres."""
    (rig, *meshes), clip = objects, figure.clips[0]
    curves, own = Curves(bpy.data.actions.new(clip.name)), keyed(figure, clip, None)
    for name, shift, turn, *channels in zip(
        figure.bones, *figure.local(figure.rest)[:2], own.translations, own.rotations, own.scales
    ):
        bone, (translations, rotations, scales) = rig.pose.bones[name], channels
        turns = quaternion_product(quaternions_from_matrices(turn.T), rotations.keys)
        curves.key(bone.path_from_id("location"), name, translations.frames, (translations.keys - shift) @ turn)
        curves.key(bone.path_from_id("rotation_quaternion"), name, rotations.frames, turns)
        curves.key(bone.path_from_id("scale"), name, scales.frames, scales.keys)
    curves.play_on(rig)
    for obj, shapes in ((obj, shapes) for obj, shapes in zip(meshes, own.shapes) if obj.data.shape_keys):
        curves = Curves(bpy.data.actions.new(f"{clip.name} {obj.name}"), kind="KEY")
        for key, values in zip(obj.data.shape_keys.key_blocks[1:], shapes.keys.T):
            curves.key(key.path_from_id("value"), "Shapes", shapes.frames, values[:, None])
        curves.play_on(obj.data.shape_keys)
