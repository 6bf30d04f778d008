"""The section Source: how the solve went, and what goes into the next one."""

from typing import Any

import bpy

from ..operators.failed_solves import FAILURES
from ..scene.blender import roles
from ..scene.blender.animation import AS_SAMPLES
from ..scene.blender.timing import is_time_stretched
from ..scene.body.action import ERROR
from ..scene.settings import take_settings
from ..scene.take import compaction, progress, reports
from ..solver.capture.layout import KEYPOINTS
from ..solver.errors import counted
from ..solver.reports.camera_lines import found_camera_lines, has_found_cameras
from ..solver.reports.clean_up import invented_line
from ..solver.reports.report import (
    AVERAGE_BUILD,
    CLIP,
    VIDEO,
    Report,
    face_lines,
    finger_lines,
    layout_lines,
    performer_line,
    tissue_line,
)
from ..solver.reports.verdict_lines import is_doubtful, reason_lines
from .clips import FLESHOUT_PT_clip, FLESHOUT_PT_clip_bone_map, draw_findings
from .details import FLESHOUT_PT_markers, FLESHOUT_PT_options, FLESHOUT_PT_performer, TakePanel
from .disclosure import Popover, draw_buttons
from .drawing import SidebarPanel, draw_rig_switch, folded, paragraph
from .keypoints import FLESHOUT_PT_keypoints
from .labels import FLESHOUT_PT_labels
from .next_step import LARGE_BUTTON

INPUTS = (FLESHOUT_PT_labels, FLESHOUT_PT_keypoints, FLESHOUT_PT_markers, FLESHOUT_PT_clip, FLESHOUT_PT_clip_bone_map)


class FLESHOUT_PT_source(SidebarPanel):
    bl_label = "Source"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return roles.current_take(context) is not None

    def draw_header_preset(self, context: bpy.types.Context) -> None:
        draw_rig_switch(self.layout, roles.own(roles.current_take(context), roles.RIG))

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        root: Any = roles.current_take(context)
        report = reports.last_report(root)
        row = layout.row(align=True)
        if report:
            text, icon = _summary(root, report)
            row.popover("FLESHOUT_PT_report", text=text, icon=icon, translate=False)
        if reports.can_be_solved(root) and LARGE_BUTTON.step.name != "solve":
            row.operator("fleshout.solve", text="Solve Again" if roles.own(root, roles.RIG) else "Solve")
        folded(layout, report.get("warnings", ()))
        draw_buttons(layout, context, (*INPUTS, FLESHOUT_PT_performer, FLESHOUT_PT_options))
        _draw_compaction(layout, context, roles.recording_of(root))


def _draw_compaction(layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object) -> None:
    """Offer a long take's other form of keys. Say so where the compact one is in the animator's way."""
    form = compaction.form_of_rigs(root)
    if form is None and reports.last_report(root).get("frames", 0) <= compaction.LONG_TAKE:
        return
    is_compact = bool(form)
    if form == AS_SAMPLES and context.mode == "POSE":
        paragraph(layout.column(align=True), context, "To key the bones by hand, first click:", "INFO")
    if is_compact and is_time_stretched(context.scene):
        paragraph(layout.column(align=True), context, "Time Stretching misses the samples between frames", "ERROR")
    row = layout.row()
    row.operator("fleshout.compact_keys", text="Key Every Sample", depress=not is_compact).compact = not is_compact


def _summary(root: bpy.types.Object, report: Report) -> tuple[str, Any]:
    """Return a word on the take's solve, and their icon."""
    if root.session_uid in FAILURES:
        return "Failed", "CANCEL"
    if not roles.own(root, roles.RIG):
        return "Unsolved", "TRACKER"
    return (report.get("verdict") or "solved").capitalize(), "ERROR" if is_doubtful(report) else "CHECKMARK"


class FLESHOUT_PT_report(TakePanel, Popover):
    bl_label = "Report"
    bl_description = "What was found in the take, the verdict on its solve, and what to try"

    def draw_settings(self, layout: bpy.types.UILayout, settings: Any) -> None:
        context = bpy.context
        root = settings.id_data
        report = reports.last_report(root)
        failure = FAILURES.get(root.session_uid)
        if failure:
            _draw_failure(layout.column(align=True), context, failure.reason)
        if report.get("verdict") and roles.own(root, roles.RIG):
            _draw_verdict(layout.column(align=True), context, report, is_earlier=bool(failure))
        if failure or is_doubtful(report):
            draw_buttons(layout, context, (*INPUTS, FLESHOUT_PT_performer, FLESHOUT_PT_options))
        if roles.own(root, roles.RIG) and (failure or progress.is_in_doubt(root)):
            text = "Keep the One Before" if failure else "Use It Anyway"
            layout.operator("fleshout.accept_solve", text=text, icon="CHECKMARK")
        elif failure:
            layout.operator("fleshout.remove_take", icon="TRASH")
        if report:
            layout.separator()
            draw = draw_findings if report["layout"] == CLIP else _draw_fit
            facts = layout.column(align=True)
            draw(facts, context, root, report)
            if "tissue" in report and roles.own(root, roles.RIG):
                paragraph(facts, context, tissue_line(report), "MOD_SOFT")


def _draw_failure(box: bpy.types.UILayout, context: bpy.types.Context, failure: str) -> None:
    heading = box.row()
    heading.alert = True
    heading.label(text="The last solve failed", icon="CANCEL")
    paragraph(box, context, failure, "DOT")


def _draw_verdict(box: bpy.types.UILayout, context: bpy.types.Context, report: Report, is_earlier: bool) -> None:
    heading = box.row()
    heading.alert = is_doubtful(report)
    solve = "The one before" if is_earlier else "The solve"
    heading.label(text=f"{solve} is {report['verdict']}", icon="ERROR" if is_doubtful(report) else "CHECKMARK")
    for line in reason_lines(report):
        paragraph(box, context, line, "DOT")


def _draw_fit(box: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object, report: Report) -> None:
    paragraph(box, context, *_source_line(report))
    for line in found_camera_lines(report):
        paragraph(box, context, line.strip(), "CAMERA_DATA" if line.startswith(" ") else "TIME")
    if has_found_cameras(report):
        box.operator("fleshout.save_cameras", icon="FILE_TICK")
    if report["layout"] != KEYPOINTS and (centres := report.get("joint_centres")):
        paragraph(box, context, f"{counted(len(centres), 'joint centre')} used", "BONE_DATA")
    doubts = take_settings.of(roles.recording_of(root)).doubts
    if doubts:
        paragraph(box, context, f"{counted(len(doubts), 'doubtful label')}: see Labels", "QUESTION")
    rig = roles.own(root, roles.RIG)
    if rig and "mean_error_mm" in report:
        settings = take_settings.of(root)
        paragraph(box, context, performer_line(report), "USER")
        kind = "keypoints" if report["layout"] in (VIDEO, KEYPOINTS) else "markers"
        paragraph(box, context, f"Off its {kind} by {report['mean_error_mm']:.1f} mm", "DRIVER_DISTANCE")
        if rig.get(ERROR):
            paragraph(box, context, f"{rig[ERROR]:.1f} mm in this frame", "BLANK1")
        if report["layout"] == KEYPOINTS and not (settings.use_mass or settings.performer_file):
            paragraph(box, context, AVERAGE_BUILD, "INFO")
        for line in finger_lines(report):
            paragraph(box, context, line, "VIEW_PAN")
        for line in face_lines(report):
            paragraph(box, context, line, "MONKEY")
        if invented := invented_line(report):
            paragraph(box, context, invented, "GHOST_ENABLED")
    if report["layout"] and report["unknown_markers"]:
        fate = "left out" if "performers" in report else "outside the layout, for Solve to place"
        paragraph(box, context, f"{counted(len(report['unknown_markers']), 'marker')} {fate}", "QUESTION")


def _source_line(report: Report) -> tuple[str, str]:
    """Return a line on what the take was made from, and its icon."""
    if not report["labels"]:  # AMASS motion
        return performer_line(report), "USER"
    if report["layout"] == VIDEO:
        return layout_lines(report)[0], "FILE_MOVIE"
    if not report["layout"]:
        return f"{len(report['labels'])} tracks, which Solve will label", "TRACKER"
    used = set(report.get("markers", report["labels"])) - set(report.get("computed_points", ()))
    if report["layout"] == KEYPOINTS:
        line = f"{len(used)} keypoints"
    else:
        line = f"{len(used - set(report.get('joint_centres', ())))} markers, {report['layout']} layout"
    if len(report.get("performers", ())) > 1:
        line = f"{report['subject']}: {line}"
    return line, "TRACKER"
