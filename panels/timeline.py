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
from ..solver.reports.quality import part_words

COLOURS = {"contact": (0.25, 0.7, 0.4, 0.75), "filled": (1, 0.55, 0.1, 0.8), "error": (0.4, 0.65, 1, 0.9)}
TOP, BOTTOM, TALLEST_ROW, FONT = 46, 14, 13, 9  # pixels at a UI scale of one

_handlers: list[Any] = []


def _draw() -> None:
    context: Any = bpy.context
    root = roles.current_take(context)
    rig = (
        root
        and take_settings.of(root).show_timeline
        and context.area.ui_type == "TIMELINE"
        and roles.own(root, roles.RIG)
    )
    if not (rig and (action := own_action(rig))):
        return
    curves, region, scale = Curves(action), context.region, context.preferences.system.ui_scale
    (left, _), (right, _) = (region.view2d.region_to_view(x, 0) for x in (0, region.width))

    def keys_of(name: str) -> Any:
        keys = curve_keys(curve) if (curve := curves.find(f'["{name}"]')) else np.zeros((0, 2), np.float32)
        return np.c_[(keys[:, 0] - left) * region.width / (right - left), keys[:, 1]]

    rows = [(name, keys) for name in (*CONTACT_NAMES, *FILLED_NAMES) if (keys := keys_of(name))[:, 1].any()]
    room = max(region.height - (TOP + BOTTOM) * scale, region.height / 4)
    height = min(TALLEST_ROW * scale, room / (len(rows) + 2))
    gpu.state.blend_set("ALPHA")
    for number, (name, keys) in enumerate(reversed(rows)):
        low, (kind, _, part) = BOTTOM * scale + number * height, name.partition("_")
        spans = np.c_[keys[:-1, 0], keys[1:, 0]][keys[:-1, 1] > 0.5][:, [0, 1, 1, 0, 1, 0]]
        _shape("TRIS", np.c_[spans.ravel(), np.tile([0, 0, 1, 0, 1, 1], len(spans)) * 0.85 * height + low], kind)
        if height > FONT * scale:
            _words(part_words(part), low + 2, scale)
    if len(errors := keys_of(ERROR)) > 1:
        low, most = BOTTOM * scale + len(rows) * height, max(errors[:, 1].max(), 1e-3)
        tall = min(room - len(rows) * height, 80 * scale)
        _shape("LINE_STRIP", np.c_[errors[:, 0], low + errors[:, 1] / most * tall], "error")
        if tall > 2 * FONT * scale:
            _words(f"marker error, 0 to {most:.0f} mm", low + tall - FONT * scale, scale)
    gpu.state.blend_set("NONE")


def _shape(kind: Any, places: Any, colour: str) -> None:
    shader: Any = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", COLOURS[colour])
    places = np.ascontiguousarray(places, np.float32)
    batch_for_shader(shader, kind, {"pos": places}).draw(shader)


def _words(text: str, height: float, scale: float) -> None:
    blf.size(0, FONT * scale)
    blf.color(0, 1, 1, 1, 0.9)
    blf.position(0, 4 * scale, height, 0)
    blf.draw(0, text)
    gpu.state.blend_set("ALPHA")


def register() -> None:
    _handlers.append(bpy.types.SpaceDopeSheetEditor.draw_handler_add(_draw, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceDopeSheetEditor.draw_handler_remove(_handlers.pop(), "WINDOW")
