"""The one next step, and how the last one went."""

import textwrap
from typing import Any

import bpy

from ..operators import preferences, running
from ..scene.blender import roles
from ..scene.body.action import ERROR
from ..scene.body.flesh_keys import EXAGGERATION
from ..scene.settings import delivery, take_settings
from ..scene.take import progress, reports
from ..solver.errors import counted
from ..solver.reports.report import VIDEO, Report, layout_lines, performer_line

CHARACTER_WIDTH = 6.6  # pixels at a UI scale of one
MARGINS = 85  # pixels of the sidebar's width that its tabs, a box and an icon take
SHORTEST_LINE = 12  # characters, however narrow the sidebar is


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Fleshout"


class FLESHOUT_PT_main(SidebarPanel):
    bl_label = "Fleshout"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        root = roles.current_take(context)
        fault = preferences.solver_fault() if preferences.preferences() else ""
        if fault:
            paragraph(layout.column(align=True), context, fault, "ERROR")
            layout.prop(preferences.preferences(), "solver_python", text="")
            layout.operator("fleshout.check_solver", icon="FILE_REFRESH")
            if not root:
                return
        if root:
            _draw_take(layout, context, root)
            return
        if step := step_row(layout):
            step.operator("fleshout.import_c3d", text="Body from C3D…", icon="OUTLINER_OB_ARMATURE").solve = True
        layout.operator("fleshout.import_video", text="Import Video…", icon="FILE_MOVIE")
        layout.operator("fleshout.sample", icon="PLAY")


class FLESHOUT_MT_takes(bpy.types.Menu):
    """Go to another take, add one, or remove this one"""

    bl_label = "Takes"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        for take in roles.takes_in(context.scene):
            layout.operator("fleshout.show_take", text=take.name, translate=False).take = take.name
        layout.separator()
        layout.operator("fleshout.import_c3d", text="Body from C3D…", icon="IMPORT").solve = True
        layout.operator("fleshout.import_video", text="Import Video…", icon="FILE_MOVIE")
        layout.separator()
        layout.operator("fleshout.remove_take", icon="TRASH")
        layout.separator()
        layout.operator("fleshout.copy_diagnostics", icon="COPYDOWN")


def step_row(layout: bpy.types.UILayout, height: float = 1.6) -> Any:
    """Return a row for a large button. While the solver runs, draw its progress there, and return None."""
    row = layout.row(align=True)
    row.scale_y = height
    if not running.JobOperator.running:
        return row
    row.progress(factor=running.WORKER.done, text=running.progress_text())
    row.operator("fleshout.cancel", text="", icon="X")
    return None


def _draw_take(layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object) -> None:
    heading = layout.row(align=True)
    heading.menu("FLESHOUT_MT_takes", text=root.name, icon="OUTLINER_OB_EMPTY", translate=False)
    heading.operator("fleshout.import_c3d", text="", icon="ADD").solve = True
    rig = roles.own(root, roles.RIG)
    due = progress.next_step(context.scene, root)
    if step := step_row(layout):
        _draw_next_step(step, context, due, is_solved=bool(rig))
    if rig:
        layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate Body", slider=True)
    _draw_report(layout, context, root, reports.last_report(root))
    if due != "solve" and reports.has_markers(root):
        layout.operator("fleshout.solve", text="Solve Again", icon="FILE_REFRESH")


def _draw_next_step(row: bpy.types.UILayout, context: bpy.types.Context, due: str, is_solved: bool) -> None:
    if due == "solve":
        row.operator("fleshout.solve", text="Solve with the New Labels" if is_solved else "Solve", icon="ARMATURE_DATA")
    elif due == "retarget":
        row.operator("fleshout.retarget", text="Retarget to the Character", icon="OUTLINER_OB_ARMATURE")
    else:
        format_label, _ = delivery.FORMATS[delivery.of(context.scene).format]
        row.operator("fleshout.export", text=f"Export {format_label}…", icon="EXPORT")


def _draw_report(
    layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object, report: Report
) -> None:
    if not report:
        return
    box = layout.box().column(align=True)
    paragraph(box, context, *_source_line(report))
    doubts = take_settings.of(roles.recording_of(root)).doubts
    if doubts:
        paragraph(box, context, f"{counted(len(doubts), 'doubtful label')}: see Labels", "QUESTION")
    rig = roles.own(root, roles.RIG)
    if rig and "mean_error_mm" in report:
        paragraph(box, context, performer_line(report), "USER")
        paragraph(box, context, f"Off its markers by {report['mean_error_mm']:.1f} mm", "DRIVER_DISTANCE")
        if rig.get(ERROR):
            paragraph(box, context, f"{rig[ERROR]:.1f} mm in this frame", "BLANK1")
    if report["layout"] and report["unknown_markers"]:
        paragraph(box, context, f"{counted(len(report['unknown_markers']), 'marker')} left out", "QUESTION")
    for warning in report["warnings"]:
        paragraph(box, context, warning, "ERROR")


def _source_line(report: Report) -> tuple[str, str]:
    """Return a line on what the take was made from, and its icon."""
    if not report["labels"]:  # AMASS motion
        return performer_line(report), "USER"
    if report["layout"] == VIDEO:
        return layout_lines(report)[0], "FILE_MOVIE"
    if not report["layout"]:
        return f"{len(report['labels'])} tracks, which Solve will label", "TRACKER"
    marker_count = len(report.get("markers", report["labels"]))
    line = f"{marker_count} markers, {report['layout']} layout"
    if len(report.get("performers", ())) > 1:
        line = f"{report['subject']}: {line}"
    return line, "TRACKER"


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: Any) -> None:
    """Draw text that wraps to the sidebar's width, which Blender's labels do not."""
    pixels = context.region.width / context.preferences.system.ui_scale - MARGINS
    line_length = max(SHORTEST_LINE, int(pixels / CHARACTER_WIDTH))
    for number, line in enumerate(textwrap.wrap(text, line_length)):
        layout.label(text=line, icon=icon if number == 0 else "BLANK1", translate=False)
