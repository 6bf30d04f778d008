"""Draw the take's error curve, contacts and filled limbs over the Timeline."""

from typing import Any

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..scene.blender import roles
from ..scene.blender.animation import Curves, curve_keys
from ..scene.body.action import ERROR, own_action
from ..scene.body.contacts import CONTACT_NAMES, FILLED_NAMES
from ..scene.settings import take_settings
from ..solver.arrays import Array
from ..solver.reports.clean_up import part_words

COLOURS = {"contact": (0.25, 0.7, 0.4, 0.75), "filled": (1, 0.55, 0.1, 0.8), "error": (0.4, 0.65, 1, 0.9)}
TEXT_COLOUR = (1, 1, 1, 0.9)
FONT = 0  # Blender's default one

# Pixels at a UI scale of one.
TOP_MARGIN = 46
BOTTOM_MARGIN = 14
TEXT_MARGIN = 4
TEXT_SIZE = 9
TALLEST_ROW = 13
TALLEST_CURVE = 80

CURVE_ROWS = 2  # the least room that the rows leave to the error curve, in their own height
BAR_SHARE = 0.85  # of a row's height; the rest parts it from the next
LEAST_TOP_ERROR = 1e-3  # millimetres at the top of the curve, so that one of zeros can be scaled
# A bar's two triangles. For each corner, 0 is the bar's start or its bottom, and 1 its end or its top.
CORNER_X = [0, 1, 1, 0, 1, 0]
CORNER_Y = [0, 0, 1, 0, 1, 1]

_handlers: list[Any] = []


def _draw() -> None:
    """Draw a row of bars for each switch that is ever on, from the bottom up, and the error curve above them."""
    context: Any = bpy.context
    curves = _shown_curves(context)
    if curves is None:
        return
    region = context.region
    scale = context.preferences.system.ui_scale
    switches = {name: _keys_in_pixels(curves, name, region) for name in (*CONTACT_NAMES, *FILLED_NAMES)}
    rows = [(name, keys) for name, keys in switches.items() if keys[:, 1].any()]
    room = max(region.height - (TOP_MARGIN + BOTTOM_MARGIN) * scale, region.height / 4)
    row_height = min(TALLEST_ROW * scale, room / (len(rows) + CURVE_ROWS))

    gpu.state.blend_set("ALPHA")
    bottom = BOTTOM_MARGIN * scale
    for name, keys in reversed(rows):
        _draw_row(name, keys, bottom, row_height, scale)
        bottom += row_height
    errors = _keys_in_pixels(curves, ERROR, region)
    if errors[:, 1].any():  # a clip has none
        curve_height = min(room - len(rows) * row_height, TALLEST_CURVE * scale)
        _draw_errors(errors, bottom, curve_height, scale)
    gpu.state.blend_set("NONE")


def _shown_curves(context: Any) -> Curves | None:
    """Return the curves of the current take's solve, if this editor is to show them."""
    root = roles.current_take(context)
    if not (root and take_settings.of(root).show_timeline and context.area.ui_type == "TIMELINE"):
        return None
    rig = roles.own(root, roles.RIG)
    action = own_action(rig) if rig else None
    return Curves(action) if action else None


def _keys_in_pixels(curves: Curves, name: str, region: Any) -> Array:
    """Return (K, 2) the keys of a custom property, each as its x in the region and its value."""
    curve = curves.find(f'["{name}"]')
    if not curve:
        return np.zeros((0, 2))
    frames, values = curve_keys(curve).T
    left_frame, _ = region.view2d.region_to_view(0, 0)
    right_frame, _ = region.view2d.region_to_view(region.width, 0)
    return np.column_stack([(frames - left_frame) * region.width / (right_frame - left_frame), values])


def _draw_row(name: str, keys: Array, bottom: float, height: float, scale: float) -> None:
    """Draw a bar from each key that turns the switch on to the next key."""
    kind, _, part = name.partition("_")
    is_on = keys[:-1, 1] > 0.5
    bars = np.column_stack([keys[:-1, 0], keys[1:, 0]])[is_on]
    x = bars[:, CORNER_X].ravel()
    y = bottom + np.tile(CORNER_Y, len(bars)) * BAR_SHARE * height
    _draw_shape("TRIS", x, y, COLOURS[kind])
    if height > TEXT_SIZE * scale:
        _draw_text(part_words(part), bottom + 2, scale)


def _draw_errors(keys: Array, bottom: float, height: float, scale: float) -> None:
    x, errors = keys.T
    top_error = max(errors.max(), LEAST_TOP_ERROR)
    _draw_shape("LINE_STRIP", x, bottom + errors / top_error * height, COLOURS["error"])
    if height > 2 * TEXT_SIZE * scale:
        _draw_text(f"marker error, 0 to {top_error:.0f} mm", bottom + height - TEXT_SIZE * scale, scale)


def _draw_shape(primitive: Any, x: Array, y: Array, colour: tuple[float, ...]) -> None:
    shader: Any = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", colour)
    positions: Any = np.ascontiguousarray(np.column_stack([x, y]), np.float32)
    batch_for_shader(shader, primitive, {"pos": positions}).draw(shader)


def _draw_text(text: str, y: float, scale: float) -> None:
    blf.size(FONT, TEXT_SIZE * scale)
    blf.color(FONT, *TEXT_COLOUR)
    blf.position(FONT, TEXT_MARGIN * scale, y, 0)
    blf.draw(FONT, text)
    gpu.state.blend_set("ALPHA")  # drawing text resets it


def register() -> None:
    _handlers.append(bpy.types.SpaceDopeSheetEditor.draw_handler_add(_draw, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handlers.pop(), "WINDOW")
