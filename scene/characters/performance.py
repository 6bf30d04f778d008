"""What a take's rig now plays, edits included, as a performance."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array, unit
from ...solver.body.model import load_body
from ...solver.retarget.animation import Performance
from ...solver.tissue.model import load_tissue
from .. import roles, settings
from ..animation import Curves, sample_curve
from ..contacts import keyed_contacts
from ..figure import shown_shape, solved_performer
from ..flesh import coefficient_names
from ..playback import play
from ..rig import bone_names, rest_axes
from ..timing import Timing, frame_rate


def read_performance(scene: bpy.types.Scene, root: bpy.types.Object) -> tuple[Performance, Array, Array]:
    """With its (F,) scene frames, and its (F, T) tissue as the neutral body would have it."""
    rig, timing, body = roles.own(root, roles.RIG), Timing.of(root), load_body()
    curves, playing = Curves.playing_on(rig), rig.animation_data
    strips = [strip for track in playing.nla_tracks if not track.mute for strip in track.strips] if playing else []
    ends = [frame for strip in strips for frame in (strip.frame_start, strip.frame_end)]
    ends += curves.action.frame_range[:] if curves else []
    first, last = timing.samples_within(*((min(ends), max(ends)) if ends else (scene.frame_start, scene.frame_end)))
    frames, bones = timing.frames(first, max(last - first + 1, 1)), [rig.pose.bones[n] for n in bone_names(rig, body)]
    plain = not strips and all(bone.rotation_mode == "QUATERNION" and not bone.constraints for bone in bones)
    turns, heads, tissue = _from_curves(root, curves, frames) if curves and plain else _played(scene, root, frames)
    hips = heads[:, [body.joint_index("thigh_l"), body.joint_index("thigh_r")]].mean(axis=1)
    heading = np.array(rig.matrix_world.to_quaternion().to_matrix())
    shape = solved_performer(root).shape
    contacts = keyed_contacts(curves, frames) if curves and not strips and settings.of(root).contacts else None
    grounded = None if contacts is None else contacts[:, :2] | contacts[:, 2:4]
    performance = Performance(shown_shape(root), turns, hips, frame_rate(scene) / timing.step, heading, grounded)
    return performance, frames, tissue * load_tissue().scales(shape, np.zeros_like(shape))


def _from_curves(root: bpy.types.Object, curves: Curves, frames: Array) -> tuple[Array, Array, Array]:
    """Far quicker than playing the scene."""
    rig, body = roles.own(root, roles.RIG), load_body()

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


def _played(scene: bpy.types.Scene, root: bpy.types.Object, frames: Array) -> tuple[Array, Array, Array]:
    rig, body, names = roles.own(root, roles.RIG), load_body(), coefficient_names()
    bones, mesh = [rig.pose.bones[name] for name in bone_names(rig, body)], roles.own(rig, roles.BODY)
    matrices, tissue = np.empty((len(frames), len(bones), 4, 4)), np.empty((len(frames), len(names)))
    for index in play(scene, frames, [rig], [mesh] if mesh else []):
        matrices[index], tissue[index] = [bone.matrix for bone in bones], [rig.get(name, 0) for name in names]
    turns = unit(matrices[..., :3, :3].swapaxes(2, 3)).swapaxes(2, 3) @ rest_axes(rig, body).swapaxes(1, 2)
    return turns, matrices[..., :3, 3], tissue
