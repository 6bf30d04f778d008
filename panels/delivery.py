"""The panels that take work out of Blender: export, review and batch."""

from typing import Any

import bpy

from ..operators.background import TASKS
from ..scene.blender import roles
from ..scene.settings import delivery
from ..solver.export.choices import EXPORT_FORMATS, GAME_FORMATS
from .details import DetailPanel, optional
from .main import SidebarPanel, paragraph


class SolvedPanel(DetailPanel):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(roles.solved_take(context))


class FLESHOUT_PT_export(SolvedPanel):
    bl_label = "Export"

    def draw(self, context: bpy.types.Context) -> None:
        layout, chosen = self.layout, delivery.of(context.scene)
        suffix = f".{chosen.format}"
        layout.prop(chosen, "format")
        layout.operator("fleshout.export", text="Export…", icon="EXPORT")
        if chosen.format in ("c3d", "trc"):
            layout.prop(chosen, "marker_layout")
        if suffix in EXPORT_FORMATS and suffix != ".abc":
            layout.prop(chosen, "root_motion")
            layout.prop(chosen, "centred")
        if suffix in GAME_FORMATS:
            layout.prop(chosen, "selected_takes")
            optional(layout, chosen, "tolerance")
        _draw_shared(layout, chosen)


class FLESHOUT_PT_review(SolvedPanel):
    bl_label = "Review"

    def draw(self, context: bpy.types.Context) -> None:
        layout, chosen = self.layout, delivery.of(context.scene)
        _draw_task(layout, context, "review", "fleshout.render", "Render…", "RENDER_ANIMATION")
        shown = layout.row()
        shown.prop(chosen, "markers")
        shown.prop(chosen, "heat_map")
        layout.prop(chosen, "engine")
        layout.prop(chosen, "use_size")
        if chosen.use_size:
            layout.row().prop(chosen, "size", text="")
        layout.prop(chosen, "template")
        _draw_shared(layout, chosen)


class FLESHOUT_PT_batch(SidebarPanel):
    bl_label = "Batch"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, chosen = self.layout, delivery.of(context.scene)
        layout.prop(chosen, "folder")
        layout.prop(chosen, "output")
        layout.grid_flow(row_major=True, columns=3, align=True).prop(chosen, "batch_formats", expand=True)
        layout.label(text="One body shape for each:")
        layout.prop(chosen, "calibrate_per", text="")
        layout.prop(chosen, "cores")
        _draw_task(layout, context, "batch", "fleshout.batch", "Start Batch", "PLAY")


def _draw_shared(layout: bpy.types.UILayout, chosen: Any) -> None:
    layout.label(text="For both Export and Review:")
    layout.prop(chosen, "figures", text="")
    optional(layout, chosen, "fps")
    layout.prop(chosen, "use_scene_range")


def _draw_task(layout: Any, context: bpy.types.Context, name: str, operator: str, text: str, icon: str) -> None:
    task, row = TASKS[name], layout.row(align=True)
    if task.running:
        row.progress(factor=task.host.done, text=task.host.stage)
        row.operator("fleshout.stop_task", text="", icon="X").task = name
        return
    row.operator(operator, text=text, icon=icon)
    for line in task.lines:
        paragraph(layout.column(align=True), context, line, "ERROR" if task.failed else "INFO")
    if task.result:
        layout.operator("wm.path_open", text=f"Open {task.result.name}", translate=False).filepath = str(task.result)
