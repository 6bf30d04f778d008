"""A scene of its own for a file that is only read, so that the user's mode, selection, frame and rate stay."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy

from ..blender.datablocks import restore_later


@contextmanager
def working_in(scene: bpy.types.Scene) -> Iterator[bpy.types.Context]:
    """Yield a context whose scene is this one. Nothing is drawn meanwhile, so the user does not see it.

    Operators take the active object from the window, so overriding the context's scene would not be enough.
    """
    if bpy.context.scene == scene:
        yield bpy.context
        return
    window = bpy.context.window or bpy.context.window_manager.windows[0]
    with ExitStack() as stack:
        stack.enter_context(bpy.context.temp_override(window=window))
        for area in window.screen.areas:  # a view through a camera is lost in a scene that lacks the camera
            for space in area.spaces:
                if isinstance(space, bpy.types.SpaceView3D) and space.region_3d:
                    restore_later(stack, space.region_3d, "view_perspective")
                    restore_later(stack, space, "camera")
        restore_later(stack, window, "scene", "view_layer")
        window.scene = scene
        bpy.context.evaluated_depsgraph_get()  # which makes Blender write what it evaluates back to the objects
        yield bpy.context
