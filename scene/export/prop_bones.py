"""Add an actor's props to its figure. Each mesh of a prop is skinned to a bone of its own, as game engines expect."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.arrays import Array
from ...solver.export.attachments import Attachment, with_attachments
from ...solver.export.clips import Figure, orthonormalised
from ...solver.runtime.progress_shares import Advance, in_shares
from ..blender.bulk import mesh_vertices
from ..blender.motion_sampling import Sampled, sample_motion
from ..blender.playback import enabled
from ..body.heat_map import remove_heat_map
from ..body.rig import JOINT
from ..characters.character_settings import bone_map_of
from .cast import Actor, in_metres, performing

HANDS = ("hand_l", "hand_r")


def with_props(
    context: Any, figure: Figure, actors: Sequence[Actor], frames_by_clip: Sequence[Array], advance: Advance
) -> tuple[Figure, list[Any]]:
    """Return the figure with the props of the actors who play its clips, and a new Blender mesh for each new skin."""
    shares = in_shares(actors, advance)
    played = [_played(context.scene, actor, frames, share) for (actor, share), frames in zip(shares, frames_by_clip)]
    attachments = []
    meshes = []
    for obj in dict.fromkeys(obj for matrices in played for obj in matrices):
        by_clip = [matrices.get(obj) for matrices in played]
        scales = _fullest_scales(np.concatenate([matrices for matrices in by_clip if matrices is not None]))
        if not scales.all():
            continue
        mesh = _scaled_mesh(context, obj, scales)
        poses = [None if matrices is None else matrices / np.r_[scales, 1] for matrices in by_clip]
        attachments.append(Attachment(obj.name, mesh_vertices(mesh, np.eye(4)), poses))
        meshes.append(mesh)
    if not attachments:
        return figure, []

    # Another performer's clip was moved to suit this body, and its props go along with the hips.
    for number, (actor, frames) in enumerate(zip(actors, frames_by_clip)):
        if actor.rig != actors[0].rig and actor.props:
            shifts = figure.clips[number].poses[:, figure.hips, :3, 3] - _pelvis_path(context.scene, actor, frames)
            for attachment in attachments:
                if (in_clip := attachment.poses[number]) is not None:
                    in_clip[:, :3, 3] += shifts
    hands = [name for name in _bones_of(actors[0].rig, HANDS) if name in figure.bones]
    figure = with_attachments(figure, attachments, [figure.bones.index(name) for name in hands])
    for mesh, rest in zip(meshes, figure.rest[-len(meshes) :]):
        mesh.transform(Matrix(rest.tolist()))
    return figure, meshes


def _played(scene: bpy.types.Scene, actor: Actor, frames: Array, advance: Advance) -> dict[Any, Array]:
    """Return the (F, 4, 4) matrices in metres of each of the actor's prop meshes."""
    if not actor.props:
        return {}
    with performing([actor]):
        samples = sample_motion(scene, Sampled([actor.rig, *actor.props]), frames, advance)
    return dict(zip(actor.props, in_metres(scene, samples.world_from_objects[:, 1:]).swapaxes(0, 1)))


def _pelvis_path(scene: bpy.types.Scene, actor: Actor, frames: Array) -> Array:
    """Return the (F, 3) metres at which a body's pelvis is."""
    rig = actor.rig
    pelvis = rig.pose.bones[next(iter(_bones_of(rig, ["pelvis"])), 0)]
    samples = sample_motion(scene, Sampled([rig], [pelvis.name]), frames)
    return in_metres(scene, samples.world_from_objects @ samples.rig_from_bones)[:, 0, :3, 3]


def _bones_of(rig: Any, joints: Sequence[str]) -> list[str]:
    """Return the names of a character's or a body's bones for those of the joints that it has."""
    names = {bone.get(JOINT): bone.name for bone in rig.data.bones} | bone_map_of(rig)
    return [names[joint] for joint in joints if joint in names]


def _fullest_scales(matrices: Array) -> Array:
    """Return the (3,) signed scales of the largest of (N, 4, 4) matrices. They are zero if the mesh never shows."""
    axes = matrices[np.abs(np.linalg.det(matrices)).argmax(), :3, :3]
    return (orthonormalised(axes) * axes).sum(axis=0)


def _scaled_mesh(context: Any, obj: Any, scales: Array) -> Any:
    """Return a new mesh of what the object shows, with its (3,) scales applied."""
    with enabled(context.scene, [obj]):
        depsgraph = context.evaluated_depsgraph_get()
        shown = obj.evaluated_get(depsgraph)
        mesh = bpy.data.meshes.new_from_object(shown, preserve_all_data_layers=True, depsgraph=depsgraph)
    mesh.transform(Matrix.Diagonal((*scales, 1)))
    if scales.prod() < 0:  # a reflection turns the faces inside out
        mesh.flip_normals()
    remove_heat_map(mesh)
    return mesh
