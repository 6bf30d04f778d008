"""Markers coloured by the state of their labels, and the names of sites, over the 3D view. Empties have no colour."""

from collections.abc import Iterator
from typing import Any

import blf
import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d, region_2d_to_vector_3d
from mathutils import Vector

from ..scene.blender import roles
from ..scene.settings import take_settings
from ..scene.take import layout_editor
from ..scene.take.marker_empties import CONFIDENCE, label_of
from ..solver.capture.recognition import NO_LABEL, bare
from ..solver.capture.take import DOUBTFUL, PINNED

COLOURS = {
    "sure": (0.25, 0.9, 0.35, 1),
    "doubtful": (1, 0.55, 0.05, 1),
    "yours": (0.85, 0.45, 1, 1),
    "ghost": (0.6, 0.6, 0.65, 1),
    "site": (0.35, 0.75, 1, 1),
    "hidden": (0.35, 0.75, 1, 0.2),
}
DOT, TEXT_SIZE = "●", 12
_handlers: list[Any] = []


def state_of(marker: bpy.types.Object) -> str:
    if NO_LABEL.fullmatch(bare(label_of(marker))):
        return "ghost"
    if marker.get(CONFIDENCE) == PINNED:
        return "yours"
    return "doubtful" if marker.get(CONFIDENCE, 1) < DOUBTFUL - 1e-3 else "sure"


def _shown(scene: bpy.types.Scene) -> Iterator[tuple[bpy.types.Object, str]]:
    for obj in scene.objects:
        if obj.get(roles.ROLE) == roles.SITE:
            yield obj, "site"
        elif (
            obj.get(roles.ROLE) == roles.MARKER and (take := roles.take_of(obj)) and take_settings.of(take).show_states
        ):
            yield obj, state_of(obj)


def _behind_the_body(context: Any, site: bpy.types.Object, place: Vector) -> bool:
    if not (editor := layout_editor.editor_in(context.scene)) or not editor.visible_get():
        return False
    to_body = editor.matrix_world.inverted_safe()
    to_eye = -(to_body.to_3x3() @ region_2d_to_vector_3d(context.region, context.region_data, place)).normalized()
    return editor.ray_cast(to_body @ site.matrix_world.translation + 0.02 * to_eye, to_eye)[0]


def _draw() -> None:
    context: Any = bpy.context
    if not context.space_data.overlay.show_overlays:
        return
    blf.size(0, TEXT_SIZE * context.preferences.system.ui_scale)
    width, height = blf.dimensions(0, DOT)
    for obj, state in _shown(context.scene):
        place = location_3d_to_region_2d(context.region, context.region_data, obj.matrix_world.translation)
        if place and obj.visible_get():
            hidden = state == "site" and not obj.select_get() and _behind_the_body(context, obj, place)
            blf.color(0, *COLOURS["hidden" if hidden else state])
            blf.position(0, place.x - width / 2, place.y - height / 2, 0)
            blf.draw(0, f"{DOT} {bare(label_of(obj))}" if obj.select_get() or state in ("doubtful", "yours") else DOT)


def register() -> None:
    _handlers.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
