"""Read what a take's rig now plays, the animator's edits included, as a Motion.

It is of the body that is shown, in the rig's own space. Its tissue is as keyed, before the rig's controls act on it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.data.motion import Motion
from ...solver.geometry.rotations import quaternions_from_matrices, without_sign_jumps
from ...solver.geometry.vectors import unit
from ...solver.runtime.progress_shares import Advance, unwatched
from ...solver.tissue.modes import load_tissue
from ..blender import roles
from ..blender.animation import Curves, played_span, sample_channel, sample_curve
from ..blender.motion_sampling import Sampled, custom_properties, sample_motion
from ..blender.timing import Timing, frame_rate
from ..body.contacts import keyed_contacts
from ..body.figure import shown_shape, solved_performer, tissue_scales
from ..body.flesh_keys import EXAGGERATION, GAINS, coefficient_names
from ..body.rig import bone_names, rest_axes
from ..export.cast import Actor, frames_of
from ..settings import take_settings
from .marker_empties import SOURCE, source_stage

NO_ROTATION = (1, 0, 0, 0)


def sample_rate(scene: bpy.types.Scene, root: bpy.types.Object) -> float:
    """Return how many of the take's samples the scene plays in a second."""
    return frame_rate(scene) / Timing.of(root).step


def sample_frames(scene: bpy.types.Scene, root: bpy.types.Object) -> Array:
    """Return the (F,) scene frames of the take's samples, over all that its rig plays."""
    timing = Timing.of(root)
    span = played_span(roles.own(root, roles.RIG)) or (scene.frame_start, scene.frame_end)
    first, last = timing.samples_within(*span)
    return timing.frames(first, max(last - first + 1, 1))


class PlayedBones(NamedTuple):
    """The J bones of a rig in F frames, with any translation and scale that the animator gave them."""

    rig_from_bone: Array  # (F, J, 4, 4)
    world_from_rig: Array  # (F, 4, 4)
    keyed_tissue: Array  # (F, T)


def played_bones(
    scene: bpy.types.Scene, root: bpy.types.Object, frames: Array, advance: Advance = unwatched
) -> PlayedBones:
    """Return what the scene plays at the (F,) frames."""
    rig = roles.own(root, roles.RIG)
    wanted = Sampled([rig], bone_names(rig, solved_performer(root).body), custom_properties(rig, coefficient_names()))
    samples = sample_motion(scene, wanted, frames, advance)
    return PlayedBones(samples.rig_from_bones, samples.world_from_objects[:, 0], samples.values)


def played_motion(
    scene: bpy.types.Scene, root: bpy.types.Object, frames: Array, rate: float, advance: Advance = unwatched
) -> Motion:
    """Play the scene at the (F,) frames, which are `rate` to a second. Only the pelvis keeps its translation."""
    body = solved_performer(root).body
    played = played_bones(scene, root, frames, advance)
    bone_axes = unit(played.rig_from_bone[..., :3, :3].swapaxes(2, 3)).swapaxes(2, 3)
    from_rest = bone_axes @ rest_axes(roles.own(root, roles.RIG), body).swapaxes(1, 2)
    local = from_rest.copy()
    local[:, 1:] = from_rest[:, body.parents[1:]].swapaxes(2, 3) @ from_rest[:, 1:]
    rotations = without_sign_jumps(quaternions_from_matrices(local))
    return _motion(root, rate, rotations, played.rig_from_bone[:, 0, :3, 3], played.keyed_tissue)


def keyed_motion(scene: bpy.types.Scene, root: bpy.types.Object, frames: Array) -> Motion:
    """Return the motion at the (F,) frames of the take's samples, with its contacts.

    If one action alone moves the rig, its curves are read. That is far quicker than playing the scene, but the
    forearms do not twist.
    """
    rig = roles.own(root, roles.RIG)
    rate = sample_rate(scene, root)
    curves = _sole_curves(rig)
    bones = [rig.pose.bones[name] for name in bone_names(rig, solved_performer(root).body)]
    if curves and all(bone.rotation_mode == "QUATERNION" and not bone.constraints for bone in bones):
        motion = motion_from_curves(root, curves, frames, rate)
    else:
        motion = played_motion(scene, root, frames, rate)
    if curves and take_settings.of(root).contacts:
        return replace(motion, contacts=keyed_contacts(curves, frames))
    return motion


def exported_motion(
    scene: bpy.types.Scene,
    root: bpy.types.Object,
    rate: float | None,
    span: tuple[float, float] | None,
    advance: Advance = unwatched,
) -> Motion:
    """Return the motion at `rate` over the scene frames of `span`, with its tissue as the rig's controls have it."""
    rig = roles.own(root, roles.RIG)
    rate = rate or sample_rate(scene, root)
    frames = frames_of(scene, [Actor(root, rig, [])], span, rate)
    motion = played_motion(scene, root, frames, rate, advance)
    curves = Curves.playing_on(rig)

    def control(name: str) -> Array:
        curve = curves and curves.find(f'["{name}"]')
        return sample_curve(curve, frames) if curve else np.full(len(frames), rig.get(name, 1.0))

    gains = np.transpose([control(GAINS[group]) * control(EXAGGERATION) for group in load_tissue().groups])
    recording = roles.recording_of(root)
    return replace(
        motion, tissue=motion.tissue * gains, stage=source_stage(recording), units=recording[SOURCE]["units"]
    )


def _sole_curves(rig: bpy.types.Object) -> Curves | None:
    """Return the curves of the rig's action, or None if NLA strips play too."""
    curves = Curves.playing_on(rig)
    if curves and any(track.strips and not track.mute for track in rig.animation_data.nla_tracks):
        return None
    return curves


def motion_from_curves(
    root: bpy.types.Object, curves: Curves, frames: Array, rate: float, unkeyed_at_rest: bool = False
) -> Motion:
    """Read one action of the take's rig. A bone that it does not key is as it is now posed, or else at rest."""
    rig = roles.own(root, roles.RIG)
    body = solved_performer(root).body
    bones = [rig.pose.bones[name] for name in bone_names(rig, body)]
    rig_from_bone = rest_axes(rig, body)

    def sampled(path: str, unkeyed: Any) -> Array:
        return sample_channel(curves, path, unkeyed, frames)

    poses = [NO_ROTATION if unkeyed_at_rest else bone.rotation_quaternion[:] for bone in bones]
    by_bone = [sampled(bone.path_from_id("rotation_quaternion"), pose) for bone, pose in zip(bones, poses)]
    rotations = np.stack(by_bone, axis=1)
    rotations[..., 1:] = np.einsum("jab,fjb->fja", rig_from_bone, rotations[..., 1:])
    rotations[:, np.char.startswith(body.joint_names, "lowerarm_twist")] = NO_ROTATION  # the rig's hands include them
    travel = sampled(bones[0].path_from_id("location"), bones[0].location[:]) @ rig_from_bone[0].T
    tissue = np.hstack([sampled(f'["{name}"]', rig.get(name, 0)) for name in coefficient_names()])
    return _motion(root, rate, unit(rotations), travel + body.rest_joints(shown_shape(root))[0], tissue)


def _motion(root: bpy.types.Object, rate: float, rotations: Array, translations: Array, keyed_tissue: Array) -> Motion:
    """The rig keys the performer's tissue, which moves further on a softer body."""
    return Motion(
        name=root.name,
        subject=take_settings.of(root).subject,
        performer=replace(solved_performer(root), shape=shown_shape(root)),
        rate=rate,
        rotations=rotations,
        translations=translations,
        tissue=keyed_tissue * tissue_scales(root),
    )
