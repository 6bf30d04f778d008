"""Read what Blender evaluates, frame by frame."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import bpy

from ..solver.arrays import Array


def play(
    scene: bpy.types.Scene, frames: Array, needed: Sequence[bpy.types.Object], skipped: Sequence[bpy.types.Object] = ()
) -> Iterator[int]:
    """Set each frame in turn and yield its index, then put the scene back. Blender moves only what is enabled."""
    with ExitStack() as restore:
        restore.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        for obj in (*needed, *skipped):
            restore.callback(setattr, obj, "hide_viewport", obj.hide_viewport)
            obj.hide_viewport = obj in skipped
        for obj in (obj for obj in needed if scene.collection not in obj.users_collection):
            scene.collection.objects.link(obj)
            restore.callback(scene.collection.objects.unlink, obj)
        for index, frame in enumerate(frames.tolist()):
            scene.frame_set(int(frame // 1), subframe=frame % 1)
            yield index
