"""Read what Blender evaluates, frame by frame."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import bpy

from ...solver.arrays import Array

Objects = Sequence[bpy.types.Object]


def play(scene: bpy.types.Scene, frames: Array, needed: Objects, skipped: Objects = ()) -> Generator[int, None, None]:
    """Set each frame in turn and yield its index, then put the scene back."""
    with enabled(scene, needed, skipped):
        for index, frame in enumerate(frames.tolist()):
            go_to(scene, frame)
            yield index


def go_to(scene: bpy.types.Scene, frame: float) -> None:
    scene.frame_set(int(frame // 1), subframe=frame % 1)


@contextmanager
def enabled(scene: bpy.types.Scene, needed: Objects, skipped: Objects = ()) -> Iterator[None]:
    """Blender moves only what is enabled. The frame is put back too."""
    with ExitStack() as restore:
        restore.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        for layer in scene.view_layers:  # disabling an object deselects it
            for obj in filter(None, layer.objects.selected):
                restore.callback(obj.select_set, True, view_layer=layer)
            restore.callback(layer.update)
        for obj in (*needed, *skipped):
            restore.callback(setattr, obj, "hide_viewport", obj.hide_viewport)
            obj.hide_viewport = obj in skipped
        for obj in (obj for obj in needed if scene.collection not in obj.users_collection):
            scene.collection.objects.link(obj)
            restore.callback(scene.collection.objects.unlink, obj)
        yield
