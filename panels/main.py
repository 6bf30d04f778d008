"""The first screen, and once there is a take, its next step and how the last one went."""

from typing import Any

import bpy

from ..operators import preferences
from ..operators.own_animation import own_character
from ..operators.refusals import REFUSAL
from ..operators.solving import FAILURES
from ..scene.blender import roles
from ..scene.body.action import ERROR
from ..scene.body.flesh_keys import EXAGGERATION
from ..scene.characters.members import is_candidate
from ..scene.settings import delivery, take_settings
from ..scene.take import libraries, progress, reports
from ..scene.take.choice import unrelated_character
from ..solver.capture.layout import KEYPOINTS
from ..solver.errors import counted
from ..solver.export.choices import GAME_FORMATS
from ..solver.reports.clean_up import invented_line
from ..solver.reports.report import AVERAGE_BUILD, CLIP, VIDEO, Report, layout_lines, performer_line
from ..solver.reports.verdict_lines import is_doubtful, reason_lines
from .clips import draw_findings, draw_refusal
from .drawing import SidebarPanel, paragraph, step_row
from .flesh import draw_own_animation

WHAT_TO_IMPORT = (
    "FBX, BVH, glTF or .blend, as from Mixamo, Rokoko or Xsens, or markers as C3D, TRC, CSV or TSV. Or drop files here."
)
OWN_CHARACTER = "To flesh out a character's own animation, select it."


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
        if REFUSAL.origins:
            draw_refusal(layout.box(), context)
        if root:
            _draw_take(layout, context, root)
        character = unrelated_character(context, root) if root else own_character(context)
        has_character = bool(character and is_candidate(character) and bpy.data.actions)
        if has_character:
            _draw_own_character(layout.box(), context, character, root)
        if not root:
            _draw_ways_in(layout, context, has_character)


class FLESHOUT_MT_takes(bpy.types.Menu):
    """Go to another take, add one, or remove this one"""

    bl_label = "Takes"
    bl_options = {"SEARCH_ON_KEY_PRESS"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        _draw_import(layout, "Import Animation…", "IMPORT")
        layout.operator("fleshout.take_from_armature", text="Use the Selected Armature", icon="ARMATURE_DATA")
        layout.operator("fleshout.import_video", text="Import Video…", icon="FILE_MOVIE")
        layout.separator()
        layout.operator("fleshout.remove_take", icon="TRASH")
        root = roles.current_take(context)
        if root and libraries.library_of(root):
            layout.operator("fleshout.remove_take", text="Remove Its Whole Library", icon="TRASH").whole_library = True
        layout.operator("fleshout.copy_diagnostics", icon="COPYDOWN")
        layout.separator()
        for take in roles.takes_in(context.scene):
            icon: Any = "LAYER_ACTIVE" if take == root else "BLANK1"
            layout.operator("fleshout.show_take", text=take.name, icon=icon, translate=False).take = take.name


def _draw_import(layout: bpy.types.UILayout, text: str, icon: Any) -> None:
    layout.operator("fleshout.import_take", text=text, icon=icon).solve = True


def _draw_ways_in(layout: bpy.types.UILayout, context: bpy.types.Context, has_character: bool) -> None:
    if step := layout if has_character else step_row(layout):  # the character's box has the large button
        _draw_import(step, "Import Animation…", "IMPORT")
    hint = layout.column(align=True)
    paragraph(hint, context, WHAT_TO_IMPORT)
    if not has_character:
        hint.separator()
        paragraph(hint, context, OWN_CHARACTER)
    others = layout.column(align=True)
    others.operator("fleshout.import_video", text="Import Video…", icon="FILE_MOVIE")
    others.operator("fleshout.sample", icon="PLAY")


def _draw_own_character(layout: bpy.types.UILayout, context: bpy.types.Context, rig: Any, root: Any) -> None:
    """Draw what can be done with a character's own animation. `root` is the take that the panel shows, if any."""
    paragraph(layout.column(align=True), context, f"{rig.name}'s own animation", "OUTLINER_OB_ARMATURE")
    draw_own_animation(layout, context)
    if not (root and take_settings.of(root).clip.armature == rig):
        layout.operator("fleshout.take_from_armature", icon="ACTION")


def _draw_take(layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object) -> None:
    library = libraries.library_of(root)
    heading = layout.row(align=True)
    heading.menu("FLESHOUT_MT_takes", text=root.name, icon="OUTLINER_OB_EMPTY", translate=False)
    if library:
        _draw_neighbours(heading, libraries.takes_of(library), roles.recording_of(root))
    _draw_import(heading, "", "ADD")
    rig = roles.own(root, roles.RIG)
    due = progress.next_step(context.scene, root)
    if step := step_row(layout):
        _draw_next_step(step, context, root, due, is_of_library=bool(library))
    if libraries.lacks_mesh(root) or (library and root.name not in context.view_layer.objects):
        layout.operator("fleshout.show_take", text="Show Its Body", icon="HIDE_OFF").take = root.name
    elif rig:
        layout.prop(rig, f'["{EXAGGERATION}"]', text="Exaggerate Body", slider=True)
    _draw_report(layout, context, root, reports.last_report(root))
    if due != "solve" and reports.can_be_solved(root):
        layout.operator("fleshout.solve", text="Solve Again", icon="FILE_REFRESH")


def _draw_neighbours(row: bpy.types.UILayout, takes: list[bpy.types.Object], root: bpy.types.Object) -> None:
    """Draw arrows that leaf through a library."""
    place = takes.index(root)
    row.operator("fleshout.show_take", text="", icon="TRIA_LEFT").take = takes[place - 1].name
    row.operator("fleshout.show_take", text="", icon="TRIA_RIGHT").take = takes[(place + 1) % len(takes)].name


def _draw_next_step(
    row: Any, context: bpy.types.Context, root: bpy.types.Object, due: str, is_of_library: bool
) -> None:
    """A library is retargeted and exported whole."""
    all_takes = f"All {counted(len(roles.solved_takes_in(context.scene)), 'Take')}"
    export_format = delivery.of(context.scene).format
    format_label, _ = delivery.FORMATS[export_format]
    if due == "solve":
        text = "Solve with the New Labels" if roles.own(root, roles.RIG) else "Solve"
        row.operator("fleshout.solve", text=text, icon="ARMATURE_DATA")
    elif is_of_library and progress.character_lacks_others(context.scene, root):
        row.operator("fleshout.retarget", text=f"Retarget {all_takes}", icon="OUTLINER_OB_ARMATURE").all_takes = True
    elif due == "retarget":
        row.operator("fleshout.retarget", text="Retarget to the Character", icon="OUTLINER_OB_ARMATURE")
    elif is_of_library and f".{export_format}" in GAME_FORMATS:
        row.operator("fleshout.export", text=f"Export {all_takes} as {format_label}…", icon="EXPORT").all_takes = True
    else:
        row.operator("fleshout.export", text=f"Export {format_label}…", icon="EXPORT")


def _draw_report(
    layout: bpy.types.UILayout, context: bpy.types.Context, root: bpy.types.Object, report: Report
) -> None:
    if not report:
        return
    if failure := FAILURES.get(root.session_uid):
        _draw_failure(layout.box().column(align=True), context, failure)
    if report.get("verdict") and roles.own(root, roles.RIG):
        _draw_verdict(layout.box().column(align=True), context, report, is_earlier=bool(failure))
    box = layout.box().column(align=True)
    if report["layout"] == CLIP:
        draw_findings(box, context, root, report)
    else:
        _draw_fit(box, context, root, report)
    for warning in report["warnings"]:
        paragraph(box, context, warning, "ERROR")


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
