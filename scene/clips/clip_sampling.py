"""Read a skeleton's joints as Blender moves them in the world."""

from contextlib import ExitStack

import bpy
import numpy as np

from ...solver.arrays import Array
from ..blender.bulk_playback import BulkPlayback
from ..blender.datablocks import restore_later
from ..blender.driver_expressions import NeedsPlayback
from ..blender.playback import enabled, go_to
from ..blender.subframes import every_sample
from .clip_skeletons import ClipSkeleton

CHECKED_FRAMES = 7  # at which poses that were made from the keys are compared with Blender's own
AGREEMENT = 2e-3  # of the largest number in each column of the matrices; keys count for frames that are very near


def sample_skinning(scene: bpy.types.Scene, skeleton: ClipSkeleton, frames: Array, rest: Array, metres: float) -> Array:
    """Return the (F, B, 3, 4) skinning in metres at (F,) frames, from the (B, 4, 4) world_from_joint at `rest`."""
    needed = skeleton.movers
    with ExitStack() as stack:
        for obj in needed:
            if obj.pose:
                restore_later(stack, obj.data, "pose_position")
                obj.data.pose_position = "POSE"
        stack.enter_context(enabled(scene, needed, list(set(scene.objects) - set(needed))))
        poses = _checked_keyed_poses(scene, skeleton, frames)
        if poses is None:
            poses = _played_poses(scene, skeleton, frames)
    for index, rest_from_world in enumerate(np.linalg.pinv(rest)):  # in place, since the array may be very large
        poses[:, index] = poses[:, index] @ rest_from_world
    poses[..., 3] *= metres
    return poses


def _played_poses(scene: bpy.types.Scene, skeleton: ClipSkeleton, frames: Array) -> Array:
    poses = np.empty((len(frames), len(skeleton.parents), 3, 4), np.float32)
    with every_sample(scene, skeleton.movers, frames):
        for index, frame in enumerate(frames.tolist()):
            go_to(scene, frame)
            poses[index] = skeleton.posed()[:, :3]
    return poses


def _checked_keyed_poses(scene: bpy.types.Scene, skeleton: ClipSkeleton, frames: Array) -> Array | None:
    """Return poses from the keys alone, or None if Blender does more than play those."""
    if len(frames) <= CHECKED_FRAMES:
        return None
    checked = np.linspace(0, len(frames) - 1, CHECKED_FRAMES).astype(int)
    played = _played_poses(scene, skeleton, frames[checked])
    try:
        poses = _keyed_poses(skeleton, frames)
    except NeedsPlayback:
        return None
    tolerances = AGREEMENT * np.abs(played).max(axis=(0, 1, 2))
    tolerances[3] = AGREEMENT * np.ptp(played[0, :, :, 3], axis=0).max()  # of the skeleton's size, wherever it stands
    return poses if (np.abs(poses[checked] - played) <= tolerances).all() else None


def _keyed_poses(skeleton: ClipSkeleton, frames: Array) -> Array:
    """Return the (F, B, 3, 4) matrices from each joint's space to the world's, without playing the scene."""
    playback = BulkPlayback(frames)
    poses = np.empty((len(frames), len(skeleton.parents), 3, 4), np.float32)
    for index, obj in enumerate(skeleton.objects):
        poses[:, index] = playback.world_from_object(obj)[:, :3]
    if skeleton.rig:
        world_from_rig = playback.world_from_object(skeleton.rig)[:, :3].astype(float)
        indices = {name: index for index, name in enumerate(skeleton.bones, len(skeleton.objects))}
        for name, rig_from_bone in playback.rig_from_bones(skeleton.rig, indices):
            poses[:, indices[name]] = world_from_rig @ rig_from_bone
    return poses
