"""Put a solve in the scene, or in a .blend of its own."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ...solver.capture.layout import label_key
from ...solver.export.completeness import check_complete
from ...solver.reports.report import merged
from ...solver.solution import Solution
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.failures import blender_writing
from ..blender.timing import Timing, set_frame_rate
from ..blender.viewing import present
from ..body.action import key_rig, own_action
from ..body.figure import PERFORMER, fit_figure, shown_shape
from ..body.heat_map import paint_heat_map
from ..settings import solve_options, take_settings
from . import progress, reports
from .camera_objects import add_cameras
from .marker_empties import add_take
from .orphans import adopt_rig
from .prop_empties import put_props

CALIBRATED_WITH = "fleshout_calibrated_with"
VIEW_DISTANCE = 6.0  # metres


def bake(
    context: bpy.types.Context, root: bpy.types.Object, solution: Solution, patch: bool = False
) -> bpy.types.Object:
    """Give a take its body, or update the one it has, and return the rig. A `patch` keeps the other frames."""
    frames = Timing.of(root).frames(solution.take.first_frame, len(solution.translations))
    root[PERFORMER], root[CALIBRATED_WITH] = (
        json.dumps(solution.performer.as_json()),
        solve_options.calibration_choices(root),
    )
    warnings = fit_figure(context, root, take_settings.other_size(root), solution.exaggeration)
    rig, chosen = roles.own(root, roles.RIG), take_settings.of(root)
    warnings += key_rig(rig, solution.performer.body, solution, shown_shape(root), frames, patch)
    if not patch:
        paint_heat_map(roles.own(rig, roles.BODY), solution.tissue, tissue_of(solution.performer.body).directions)
    if not chosen.use_other_body:
        chosen.other_height, chosen.other_mass = solution.performer.height, solution.performer.mass
    progress.note_solve(root, solution)
    reports.show_report(root, merged(solution.report, {"warnings": warnings}))
    context.scene.frame_set(context.scene.frame_current)
    return rig


def bake_all(
    context: bpy.types.Context, root: bpy.types.Object, solutions: Sequence[Solution], patch: bool = False
) -> bpy.types.Object:
    """The bodies of all performers, and the take's props. Returns the first one's rig."""
    rigs = []
    for number, solution in enumerate(solutions):
        own = _companion(root, solution.report["subject"]) if number else root
        if len(solutions) > 1:
            take_settings.of(own).subject = solution.report["subject"]
        rigs.append(bake(context, own, solution, patch))
    put_props(context.scene, root, solutions[0].report.get("props", {}), complete=not solve_options.span(root))
    return rigs[0]


def _companion(root: bpy.types.Object, subject: str) -> bpy.types.Object:
    """The take of a further performer, made with the first one's settings if there is none."""
    for child in root.children:
        if child.get(roles.COMPANION) and label_key(take_settings.of(child).subject) == label_key(subject):
            child[roles.COMPANION] = subject  # version 1 kept Ann (2) as Ann (2
            return child
    companion = roles.add_object(f"{root.name} {subject}", None, roles.TAKE, root)
    companion[roles.COMPANION], companion[roles.VERSION] = subject, roles.SCENE_VERSION
    companion.empty_display_size = root.empty_display_size / 2
    Timing.of(root).store(companion)
    adopt_rig(companion)  # if an earlier empty of this performer was deleted
    for name in (
        *solve_options.FACTORS,
        "layout",
        "layout_file",
        "keep_labels",
        "use_marker_diameter",
        "marker_diameter",
        *solve_options.SWITCHES,
        "use_denoise",
        "denoise",
    ):
        setattr(take_settings.of(companion), name, getattr(take_settings.of(root), name))
    return companion


def can_patch(root: bpy.types.Object) -> bool:
    """Whether a range is to be solved within an earlier solve, whose performer is still the one asked for."""
    rig = roles.own(root, roles.RIG)
    same_performer = root.get(CALIBRATED_WITH) == solve_options.calibration_choices(root)
    return bool(solve_options.span(root) and rig and own_action(rig) and same_performer)


def new_file(takes: Sequence[Sequence[Solution]], options: dict[str, Any]) -> list[bpy.types.Object]:
    """Replace the open file with one that holds the performers of each take, at the first one's frame rate."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    set_frame_rate(bpy.context.scene, takes[0][0].take.rate)
    roots = [add_solved_take(bpy.context, solutions, options) for solutions in takes]
    for space in (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces):
        if isinstance(space, bpy.types.SpaceView3D):
            space.region_3d.view_location, space.region_3d.view_distance = takes[0][0].translations[0], VIEW_DISTANCE
    return roots


def add_solved_take(
    context: bpy.types.Context, solutions: Sequence[Solution], options: dict[str, Any]
) -> bpy.types.Object:
    root = add_take(context.scene, solutions[0].take, solutions[0].stage)
    solve_options.remember_options(root, options)
    reports.show_doubts(root, solutions[0].take)
    roles.select_only(context, bake_all(context, root, solutions))
    add_cameras(context.scene, root, solutions[0].report)
    present(context, root)
    return root


def save_blend(path: Path) -> None:
    with blender_writing(path.name):
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, relative_remap=False)
    check_complete(path)
