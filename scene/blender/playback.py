"""Step through a scene's frames, to read what Blender evaluates in each."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import bpy

from ...solver.arrays import Array
from ...solver.runtime.progress_shares import Advance
from .datablocks import restore_later
from .subframes import every_sample

Objects = Sequence[bpy.types.Object]


def play(scene: bpy.types.Scene, frames: Array, needed: Objects, skipped: Objects = ()) -> Generator[int, None, None]:
    """Set each of the (F,) frames in turn and yield its index, then put the scene back. See `enabled` for the rest."""
    with enabled(scene, needed, skipped), every_sample(scene, needed, frames):
        for index, frame in enumerate(frames.tolist()):
            go_to(scene, frame)
            yield index


def go_to(scene: bpy.types.Scene, frame: float) -> None:
    """Set a frame that need not be whole."""
    scene.frame_set(int(frame // 1), subframe=frame % 1)


@contextmanager
def watching_frames(scene: bpy.types.Scene, advance: Advance) -> Iterator[None]:
    """For the block, tell `advance` how far through the scene's range one of Blender's exporters has stepped."""

    def tell(changed: bpy.types.Scene, *_: object) -> None:
        if changed == scene:
            advance((scene.frame_current - scene.frame_start) / (scene.frame_end - scene.frame_start + 1))

    bpy.app.handlers.frame_change_pre.append(tell)
    try:
        yield
    finally:
        bpy.app.handlers.frame_change_pre.remove(tell)


def other_meshes(scene: bpy.types.Scene, needed: Objects) -> list[bpy.types.Object]:
    """Return the scene's mesh objects that are not needed, which playback is faster without."""
    return [obj for obj in scene.objects if obj.type == "MESH" and obj not in needed]


@contextmanager
def enabled(scene: bpy.types.Scene, needed: Objects, skipped: Objects = ()) -> Iterator[None]:
    """Make Blender evaluate the `needed` objects and not the `skipped`. Afterwards restore them, and the frame.

    Blender does not animate an object that is disabled in viewports, or whose collections are.
    """
    with ExitStack() as stack:
        stack.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        for layer in scene.view_layers:  # disabling an object deselects it
            for obj in filter(None, layer.objects.selected):
                stack.callback(obj.select_set, True, view_layer=layer)
            stack.callback(layer.update)
        for obj in (*needed, *skipped):
            restore_later(stack, obj, "hide_viewport")
            obj.hide_viewport = obj in skipped
        for obj in needed:
            if scene.collection not in obj.users_collection:  # the one collection that cannot be disabled
                scene.collection.objects.link(obj)
                stack.callback(scene.collection.objects.unlink, obj)
        yield
