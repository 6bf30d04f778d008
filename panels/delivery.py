"""The panels that take work out of Blender: export, review and batch."""

from typing import Any

import bpy

from ..operators.background import TASKS
from ..scene.blender import roles
from ..scene.settings import delivery
from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.declarations import Place
from ..solver.export.choices import GAME_FORMATS
from .details import DetailPanel
from .drawing import SidebarPanel, paragraph


class SolvedPanel(DetailPanel):
    """A panel for a take that is solved."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(roles.solved_take(context))


class FLESHOUT_PT_export(SolvedPanel):
    bl_label = "Export"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        settings = delivery.of(context.scene)
        suffix = f".{settings.format}"
        layout.prop(settings, "format")
        layout.operator("fleshout.export", text="Export…", icon="EXPORT")
        take_count = len(roles.solved_takes_in(context.scene))
        if suffix in GAME_FORMATS and take_count > 1:
            layout.operator("fleshout.export", text=f"Export All {take_count} Takes…", icon="ACTION").all_takes = True
        if suffix in WRITE_SUFFIXES:
            layout.prop(settings, "marker_layout")
        if suffix in GAME_FORMATS:
            layout.prop(settings, "selected_takes")
        delivery.DELIVERY_FORM.draw(layout, settings, Place.EXPORT_PANEL, suffix)
        _draw_shared(layout, settings)


class FLESHOUT_PT_review(SolvedPanel):
    bl_label = "Review"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        settings = delivery.of(context.scene)
        _draw_task(layout, context, "review", "fleshout.render", "Render…", "RENDER_ANIMATION")
        delivery.DELIVERY_FORM.draw(layout, settings, Place.REVIEW_PANEL)
        _draw_shared(layout, settings)


class FLESHOUT_PT_batch(SidebarPanel):
    bl_label = "Batch"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        settings = delivery.of(context.scene)
        layout.prop(settings, "folder")
        layout.prop(settings, "output")
        layout.grid_flow(row_major=True, columns=3, align=True).prop(settings, "batch_formats", expand=True)
        layout.label(text="One body shape for each:")
        layout.prop(settings, "calibrate_per", text="")
        layout.prop(settings, "cores")
        _draw_task(layout, context, "batch", "fleshout.batch", "Start Batch", "PLAY")


def _draw_shared(layout: bpy.types.UILayout, settings: Any) -> None:
    layout.label(text="For both Export and Review:")
    delivery.DELIVERY_FORM.draw(layout, settings, Place.EXPORT_AND_REVIEW_PANELS)


def _draw_task(layout: Any, context: bpy.types.Context, name: str, operator: str, text: str, icon: str) -> None:
    """Draw the task's progress while it runs, and otherwise its button and how it last went."""
    task = TASKS[name]
    row = layout.row(align=True)
    if task.running:
        row.progress(factor=task.host.done, text=task.host.stage)
        row.operator("fleshout.stop_task", text="", icon="X").task = name
        return
    row.operator(operator, text=text, icon=icon)
    ending = task.ending
    if ending is None:
        return
    for line in ending.lines:
        paragraph(layout.column(align=True), context, line, "ERROR" if ending.is_warning else "INFO")
    if ending.file:
        layout.operator("wm.path_open", text=f"Open {ending.file.name}", translate=False).filepath = str(ending.file)
