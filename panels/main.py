"""The one next step, and how the last one went."""

import textwrap
from typing import Any

import bpy

from ..operators import preferences, running
from ..scene import reports, roles, settings
from ..scene.action import ERROR
from ..scene.flesh import EXAGGERATION
from ..solver.quality import clean_up_line
from ..solver.report import VIDEO, Report, layout_lines, performer_line, tissue_line

CHARACTER_WIDTH = 6.6  # pixels at a UI scale of one


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Fleshout"


class FLESHOUT_PT_main(SidebarPanel):
    bl_label = "Fleshout"

    def draw(self, context: bpy.types.Context) -> None:
        layout, root = self.layout, roles.current_take(context)
        if not preferences.has_solver() and preferences.preferences():
            paragraph(layout, context, "Choose a Python that has torch and ezc3d to solve with.", "ERROR")
            layout.prop(preferences.preferences(), "solver_python", text="")
        if root:
            layout.label(text=root.name, icon="OUTLINER_OB_EMPTY", translate=False)
        step = layout.row(align=True)
        step.scale_y = 1.6
        if running.JobOperator.running:
            step.progress(factor=running.WORKER.done, text=running.progress_text())
            step.operator("fleshout.cancel", text="", icon="X")
        elif root and not reports.has_markers(root):
            step.label(text="Motion without markers")
        elif root:
            again = " Again" * bool(roles.own(root, roles.RIG))
            step.operator("fleshout.solve", text=f"Solve{again}", icon="OUTLINER_OB_ARMATURE")
        else:
            step.operator("fleshout.import_c3d", text="Body from C3D…", icon="OUTLINER_OB_ARMATURE").solve = True
        if root:
            if rig := roles.own(root, roles.RIG):
                layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate", slider=True)
            _draw_report(layout, context, root, reports.last_report(root))
            layout.operator("fleshout.import_c3d", text="Another Take…", icon="IMPORT").solve = True
        layout.operator("fleshout.import_video", text="Import Video…", icon="FILE_MOVIE")
        if not root:
            layout.operator("fleshout.sample", icon="PLAY")


def _draw_report(
    layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object, report: Report
) -> None:
    if not report:
        return
    box = layout.box().column(align=True)
    if not report["labels"]:
        paragraph(box, context, performer_line(report), "USER")
    elif report["layout"] == VIDEO:
        paragraph(box, context, layout_lines(report)[0], "FILE_MOVIE")
    elif report["layout"]:
        count, several = len(report.get("markers", report["labels"])), len(report.get("performers", ())) > 1
        subject = f"{report['subject']}: " * several
        paragraph(box, context, f"{subject}{count} markers, {report['layout']} layout", "TRACKER")
    else:
        paragraph(box, context, f"{len(report['labels'])} tracks, which Solve will label", "TRACKER")
    if doubts := len(settings.of(roles.recording_of(root)).doubts):
        paragraph(box, context, f"{doubts} doubtful, see Labels", "QUESTION")
    if (rig := roles.own(root, roles.RIG)) and "mean_error_mm" in report:
        paragraph(box, context, performer_line(report), "USER")
        now = f", {rig[ERROR]:.1f} now" if rig.get(ERROR) else ""
        paragraph(box, context, f"Error {report['mean_error_mm']:.1f} mm{now}", "DRIVER_DISTANCE")
        paragraph(box, context, tissue_line(report), "MOD_SOFT")
        paragraph(box, context, clean_up_line(report), "MODIFIER")
    if report["layout"] and report["unknown_markers"]:
        fate = "on no body" if "performers" in report else "not in the layout"
        paragraph(box, context, f"{len(report['unknown_markers'])} {fate}", "QUESTION")
    for warning in report["warnings"]:
        paragraph(box, context, warning, "ERROR")


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: Any) -> None:
    width = (context.region.width / context.preferences.system.ui_scale - 85) / CHARACTER_WIDTH
    for number, line in enumerate(textwrap.wrap(text, max(12, int(width)))):
        layout.label(text=line, icon="BLANK1" if number else icon, translate=False)
