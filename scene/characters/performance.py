"""What a take's rig now plays, edits included, as a performance."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.body.smpl import as_bundled
from ...solver.geometry.vectors import unit
from ...solver.retarget.character_animation import Performance
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.animation import Curves, played_span, sample_curve
from ..blender.playback import play
from ..blender.timing import Timing, frame_rate
from ..body.contacts import keyed_contacts
from ..body.figure import shown_shape, solved_performer
from ..body.flesh_keys import coefficient_names
from ..body.rig import bone_names, rest_axes
from ..settings import take_settings


def read_performance(scene: bpy.types.Scene, root: bpy.types.Object) -> tuple[Performance, Array, Array]:
    """With its (F,) scene frames, and its (F, T) tissue as the neutral body would have it."""
    rig, timing, performer = roles.own(root, roles.RIG), Timing.of(root), solved_performer(root)
    first, last = timing.samples_within(*(played_span(rig) or (scene.frame_start, scene.frame_end)))
    frames, body = timing.frames(first, max(last - first + 1, 1)), performer.body
    bones, curves = [rig.pose.bones[name] for name in bone_names(rig, body)], _sole_curves(rig)
    plain = curves and all(bone.rotation_mode == "QUATERNION" and not bone.constraints for bone in bones)
    turns, heads, tissue = _from_curves(root, curves, frames) if plain else played_motion(scene, root, frames)
    shape, turns, heads = as_bundled(body, shown_shape(root), turns, heads)
    hips = heads[:, [body.joint_index("thigh_l"), body.joint_index("thigh_r")]].mean(axis=1)
    heading = np.array(rig.matrix_world.to_quaternion().to_matrix())
    contacts = keyed_contacts(curves, frames) if curves and take_settings.of(root).contacts else None
    grounded = None if contacts is None else contacts[:, :2] | contacts[:, 2:4]
    performance = Performance(shape, turns, hips, frame_rate(scene) / timing.step, heading, grounded)
    return performance, frames, tissue * tissue_of(body).scales(performer.shape, np.zeros_like(performer.shape))


def _sole_curves(rig: bpy.types.Object) -> Curves | None:
    """Its action's, unless NLA strips play too."""
    curves = Curves.playing_on(rig)
    return None if curves and any(not t.mute and t.strips for t in rig.animation_data.nla_tracks) else curves


def _from_curves(root: bpy.types.Object, curves: Curves, frames: Array) -> tuple[Array, Array, Array]:
    """Far quicker than playing the scene, but the forearms do not twist."""
    rig, body = roles.own(root, roles.RIG), solved_performer(root).body

    def values(path: str, unkeyed: Any) -> Array:
        found = [(curves.find(path, index), value) for index, value in enumerate(np.atleast_1d(unkeyed))]
        return np.transpose(
            [sample_curve(c, frames) if c and not c.mute else np.full(len(frames), v) for c, v in found]
        )

    bones, axes = [rig.pose.bones[name] for name in bone_names(rig, body)], rest_axes(rig, body)
    local = np.stack([values(b.path_from_id("rotation_quaternion"), b.rotation_quaternion[:]) for b in bones], axis=1)
    local[..., 1:] = np.einsum("jab,fjb->fja", axes, local[..., 1:])
    local[:, np.char.startswith(body.joint_names, "lowerarm_twist")] = (1, 0, 0, 0)  # the rig's hands include them
    travel = values(bones[0].path_from_id("location"), bones[0].location[:]) @ axes[0].T
    turns, heads = body.pose_joints(shown_shape(root), unit(local), travel + body.rest_joints(shown_shape(root))[0])
    return turns, heads, np.hstack([values(f'["{name}"]', rig.get(name, 0)) for name in coefficient_names()])


def played_motion(scene: bpy.types.Scene, root: bpy.types.Object, frames: Array) -> tuple[Array, Array, Array]:
    """In the rig's space: (F, J, 3, 3) turns from rest, (F, J, 3) joints, and the (F, T) tissue as keyed."""
    rig, body, names = roles.own(root, roles.RIG), solved_performer(root).body, coefficient_names()
    bones, mesh = [rig.pose.bones[name] for name in bone_names(rig, body)], roles.own(rig, roles.BODY)
    matrices, tissue = np.empty((len(frames), len(bones), 4, 4)), np.empty((len(frames), len(names)))
    for index in play(scene, frames, [rig], [mesh] if mesh else []):
        matrices[index], tissue[index] = [bone.matrix for bone in bones], [rig.get(name, 0) for name in names]
    turns = unit(matrices[..., :3, :3].swapaxes(2, 3)).swapaxes(2, 3) @ rest_axes(rig, body).swapaxes(1, 2)
    return turns, matrices[..., :3, 3], tissue
