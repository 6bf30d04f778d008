"""Rebuild figures as plain objects, without constraints, drivers or other modifiers, for Blender's exporters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...solver.export.clips import Figure, Skin
from ...solver.export.keying import ClipCurves, keyed
from ...solver.geometry.rotations import quaternion_product, quaternions_from_matrices
from ...solver.runtime.progress_shares import Advance
from ..blender.animation import AS_SAMPLES, Curves
from ..blender.bulk import fill_with_faces
from ..blender.shape_keys import set_offsets
from ..body.mesh import skin_to
from ..body.rig import editing

SHORTEST_BONE = 0.005  # metres; Blender deletes a bone without length when it leaves Edit Mode
PLACEHOLDER = 0.001 * np.eye(3)  # metres from the hips: the corners of a triangle that stands for a mesh


@dataclass(frozen=True, eq=False)
class StandIn:
    figure: Figure  # under the names that Blender gave the objects, which may end in a number
    rig: Any
    meshes: list[Any]


def add_stand_in(
    context: bpy.types.Context, scene: Any, figure: Figure, meshes: Sequence[Any], contents: str | None = None
) -> StandIn:
    """Add the figure at rest to `scene`, in that scene's units. `meshes` has a Blender mesh in metres for each skin.

    With the `contents` "mesh" it has no clips, and with "clips" only placeholders for its meshes.
    """
    units_per_metre = 1 / scene.unit_settings.scale_length
    rig = bpy.data.objects.new(figure.name, _armature(context, figure, units_per_metre))
    shown = [_placeholder(skin, figure) for skin in figure.skins] if contents == "clips" else zip(figure.skins, meshes)
    objects = [_skinned_object(skin, mesh, rig, figure, units_per_metre) for skin, mesh in shown]
    for obj in (rig, *objects):
        scene.collection.objects.link(obj)
    scene.view_layers[0].update()
    skins = [replace(skin, name=obj.name) for skin, obj in zip(figure.skins, objects)]
    clips = [] if contents == "mesh" else figure.clips
    return StandIn(replace(figure, name=rig.name, skins=skins, clips=clips), rig, objects)


def _placeholder(skin: Skin, figure: Figure) -> tuple[Skin, Any]:
    """Return a speck of one triangle with the skin's name and keys, as arrays and as a new mesh.

    Neither glTF nor FBX can animate a morph target that is not in the file. An importer may drop one that is empty.
    """
    vertices = figure.rest[figure.hips, :3, 3] + PLACEHOLDER
    weights = np.eye(len(figure.bones))[[figure.hips] * len(vertices)]
    mesh = bpy.data.meshes.new(skin.name)
    fill_with_faces(mesh, vertices, np.array([[0, 1, 2]]))
    mesh.uv_layers.new()  # an engine makes tangents from those, and complains without
    return replace(skin, vertices=vertices, weights=weights, keys=dict.fromkeys(skin.keys, PLACEHOLDER)), mesh


def _armature(context: bpy.types.Context, figure: Figure, units_per_metre: float) -> bpy.types.Armature:
    armature = bpy.data.armatures.new(figure.name)
    with editing(context, armature):
        for name, parent, world_from_bone, length in zip(figure.bones, figure.parents, figure.rest, figure.lengths):
            _, y_axis, z_axis, head = world_from_bone[:3].T
            bone = armature.edit_bones.new(name)
            bone.head = units_per_metre * head
            bone.tail = units_per_metre * (head + y_axis * max(length, SHORTEST_BONE))
            bone.align_roll(z_axis)
            bone.parent = armature.edit_bones[figure.bones[parent]] if parent >= 0 else None
    return armature


def _skinned_object(skin: Skin, mesh: Any, rig: Any, figure: Figure, units_per_metre: float) -> Any:
    mesh.vertices.foreach_set("co", (units_per_metre * skin.vertices).astype(np.float32).ravel())
    mesh.update()
    mesh.name = skin.name
    obj = bpy.data.objects.new(skin.name, mesh)
    obj.parent = rig
    obj.vertex_groups.clear()  # the mesh brings the original's along
    skin_to(obj, rig, figure.bones, skin.weights)
    for name, offsets in skin.keys.items():
        key = set_offsets(obj, name, units_per_metre * offsets)
        key.value = skin.traits_of(name).resting
    return obj


def key_stand_in(stand_in: StandIn, advance: Advance) -> None:
    """Key the figure's first clip from frame zero. The stand-in must be in a scene whose unit is the metre."""
    if not stand_in.figure.clips:
        return
    clip = stand_in.figure.clips[0]
    clip_curves = keyed(stand_in.figure, clip, None, advance=advance)
    _key_bones(stand_in, clip.name, clip_curves)
    for obj, shapes in zip(stand_in.meshes, clip_curves.shapes):
        if shape_keys := obj.data.shape_keys:
            curves = _new_curves(f"{clip.name} {obj.name}", "KEY")
            for key, values in zip(shape_keys.key_blocks[1:], shapes.keys.T):
                curves.key(key.path_from_id("value"), "Shapes", shapes.frames, values[:, None])
            curves.play_on(shape_keys)
            obj.active_shape_key_index = 0
            obj.show_only_shape_key = True  # or Blender would mix the keys in each frame, of which USD holds the values


def _new_curves(action_name: str, kind: str) -> Curves:
    """Nobody edits a stand-in's keys, so long curves can be samples, which take under a quarter of the memory."""
    curves = Curves(bpy.data.actions.new(action_name), kind=kind)
    curves.keep_compact(AS_SAMPLES)
    return curves


def _key_bones(stand_in: StandIn, action_name: str, clip_curves: ClipCurves) -> None:
    """Key the bones. A clip's curves are relative to each bone's parent, but Blender's to the bone's own rest pose."""
    figure = stand_in.figure
    curves = _new_curves(action_name, "OBJECT")
    rest_translations, rest_rotations, _ = figure.local(figure.rest)
    for index, name in enumerate(figure.bones):
        translations = clip_curves.translations[index]
        rotations = clip_curves.rotations[index]
        scales = clip_curves.scales[index]
        parent_from_rest = rest_rotations[index]
        locations = (translations.keys - rest_translations[index]) @ parent_from_rest
        quaternions = quaternion_product(quaternions_from_matrices(parent_from_rest.T), rotations.keys)

        bone = stand_in.rig.pose.bones[name]
        curves.key(bone.path_from_id("location"), name, translations.frames, locations)
        curves.key(bone.path_from_id("rotation_quaternion"), name, rotations.frames, quaternions)
        curves.key(bone.path_from_id("scale"), name, scales.frames, scales.keys)
    curves.play_on(stand_in.rig)
