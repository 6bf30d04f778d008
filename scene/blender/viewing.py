"""Show a take to someone who sits at Blender's window."""

from typing import Any

import bpy
import numpy as np
from mathutils import Euler

from ..characters.members import bounds
from . import roles

SMALLEST_VIEW = 2.0  # metres across
DISTANCE_PER_METRE = 2.2
FRONT = Euler((1.4, 0, 0.2))  # characters stand in a row along X


def look_at(context: bpy.types.Context, root: bpy.types.Object, *others: bpy.types.Object) -> None:
    """Centre the 3D views on the take's bodies and markers as they now stand, and on characters beside them."""
    if bpy.app.background:
        return
    context.view_layer.update()
    shown = [obj for obj in root.children_recursive if obj.get(roles.ROLE) in (roles.BODY, roles.MARKER)]
    shown = [obj for obj in shown if obj.type == "MESH"] or shown
    if not (shown or others):
        return
    low, high = bounds([*shown, *others])
    size = max(float(np.max(high - low)), SMALLEST_VIEW * root.scale.x)
    for area in (area for window in context.window_manager.windows for area in window.screen.areas):
        if isinstance(view := area.spaces.active, bpy.types.SpaceView3D):
            view.region_3d.view_location, view.region_3d.view_distance = (low + high) / 2, DISTANCE_PER_METRE * size
            if others:
                view.region_3d.view_rotation = FRONT.to_quaternion()


def present(context: bpy.types.Context, root: bpy.types.Object) -> None:
    """A new take. It would stand inside the cube of Blender's start-up file, so that is hidden if it is untouched."""
    cube: Any = context.view_layer.objects.get("Cube")
    fresh = cube and not (bpy.app.background or bpy.data.filepath) and cube.matrix_world.is_identity
    if fresh and cube.dimensions[:] == (2, 2, 2) and not cube.modifiers:
        cube.hide_set(True)
    look_at(context, root)
