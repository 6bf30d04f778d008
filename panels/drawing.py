"""What the panels draw with."""

import textwrap
from typing import Any

import bpy

from ..operators import running

CHARACTER_WIDTH = 6.6  # pixels at a UI scale of one
MARGINS = 85  # pixels of the sidebar's width that its tabs, a box and an icon take
ICON_WIDTH = 25  # pixels of those
SHORTEST_LINE = 12  # characters, however narrow the sidebar is


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Fleshout"


def step_row(layout: bpy.types.UILayout, height: float = 1.6) -> Any:
    """Return a row for a large button. While the solver runs, draw its progress there, and return None."""
    row = layout.row(align=True)
    row.scale_y = height
    if not running.JobOperator.running:
        return row
    row.progress(factor=running.WORKER.done, text=running.progress_text())
    row.operator("fleshout.cancel", text="", icon="X")
    return None


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: Any = "NONE") -> None:
    """Draw text that wraps to the sidebar's width, which Blender's labels do not."""
    pixels = context.region.width / context.preferences.system.ui_scale - MARGINS
    if icon == "NONE":
        pixels += ICON_WIDTH
    indent: Any = "NONE" if icon == "NONE" else "BLANK1"
    line_length = max(SHORTEST_LINE, int(pixels / CHARACTER_WIDTH))
    for number, line in enumerate(textwrap.wrap(text, line_length)):
        layout.label(text=line, icon=icon if number == 0 else indent, translate=False)
