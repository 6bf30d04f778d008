"""Put a Motion in the scene, or in a .blend of its own."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ...solver.capture.layout import label_key
from ...solver.data.motion import Motion
from ...solver.export.completeness import check_complete
from ...solver.reports.report import CLIP, merged
from ...solver.solution import Solution, report_of
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.failures import blender_writing
from ..blender.timing import Timing, set_frame_rate
from ..blender.viewing import present
from ..body.action import key_rig, own_action
from ..body.faces import bake_face
from ..body.figure import PERFORMER, shown_shape
from ..body.heat_map import paint_heat_map
from ..flesh.stored_basis import drop_body_flesh
from ..props.solved_props import bake_props
from ..settings import solve_options, take_settings
from . import clip_takes, progress, reports
from .camera_objects import add_cameras
from .kept_keypoints import keep_footage
from .marker_empties import add_root, add_take
from .orphans import adopt_rig
from .patched_reports import patched_report
from .played_motion import keyed_motion, sample_frames

CALIBRATED_WITH = "fleshout_calibrated_with"
SHARED_PERFORMER = "fleshout_shared_performer"  # on a take whose performer a batch calibrated on several takes
SHARED_IN_LIBRARY = ("character", "scenery", "other_height", "other_mass", "other_build", "use_other_body")
VIEW_DISTANCE = 6.0  # metres


def bake(
    context: bpy.types.Context, root: bpy.types.Object, motion: Motion, patch: bool = False, with_mesh: bool = True
) -> bpy.types.Object:
    """Give a take its body, or update the one it has, and return the rig. A `patch` keeps the other frames."""
    performer = motion.performer
    if not asks_for_same_performer(root):
        root.pop(SHARED_PERFORMER, None)
    root[PERFORMER] = json.dumps(performer.as_json())
    root[CALIBRATED_WITH] = solve_options.calibration_choices(root)
    warnings = take_settings.refit(context, root, motion.exaggeration, with_mesh)
    rig = roles.own(root, roles.RIG)
    frames = Timing.of(root).frames(motion.first_frame, motion.frame_count)
    warnings += key_rig(rig, motion, shown_shape(root), frames, patch)
    drop_body_flesh(rig, own_action(rig))
    if with_mesh and not patch:
        paint_heat_map(roles.own(rig, roles.BODY), motion.tissue, tissue_of(performer.body).directions)
    chosen = take_settings.of(root)
    if not chosen.use_other_body:
        chosen.other_height = performer.height
        chosen.other_mass = performer.mass
    if not patch:
        bake_face(context.scene, root, motion)
    progress.note_solve(root, motion)
    report = merged(report_of(motion), {"warnings": warnings})
    if patch:
        report = patched_report(reports.last_report(root), report, motion.first_frame, motion.last_frame)
    reports.show_report(root, report)
    if not patch:
        root[roles.LOOPS] = motion.loops
    if reports.is_of_clip(root):
        clip_takes.show_bones(root, report_of(motion))
    progress.note_settings(root)
    context.scene.frame_set(context.scene.frame_current)
    return rig


def add_mesh(context: bpy.types.Context, root: bpy.types.Object) -> None:
    """Give a take that was baked without a mesh its own."""
    take_settings.refit(context, root)
    motion = keyed_motion(context.scene, root, sample_frames(context.scene, root))
    mesh = roles.own(roles.own(root, roles.RIG), roles.BODY)
    paint_heat_map(mesh, motion.tissue, tissue_of(motion.performer.body).directions)


def bake_all(
    context: bpy.types.Context,
    root: bpy.types.Object,
    motions: Sequence[Motion],
    patch: bool = False,
    with_mesh: bool = True,
) -> bpy.types.Object:
    """Bake the bodies of all performers, and the take's props. Return the first one's rig."""
    rigs = []
    takes = []
    for number, motion in enumerate(motions):
        own_root = root if number == 0 else _companion(root, motion.subject)
        if len(motions) > 1:
            take_settings.of(own_root).subject = motion.subject
        rigs.append(bake(context, own_root, motion, patch, with_mesh))
        takes.append(own_root)
    bake_props(takes, motions, is_range=bool(solve_options.span(root)), patch=patch)
    context.scene.frame_set(context.scene.frame_current)
    return rigs[0]


def _companion(root: bpy.types.Object, subject: str) -> bpy.types.Object:
    """The take of a further performer, made with the first one's settings if there is none."""
    for child in root.children:
        if child.get(roles.COMPANION) and label_key(take_settings.of(child).subject) == label_key(subject):
            child[roles.COMPANION] = subject  # version 1 kept Ann (2) as Ann (2
            return child
    companion = roles.add_object(f"{root.name} {subject}", None, roles.TAKE, root)
    companion[roles.COMPANION] = subject
    companion[roles.VERSION] = roles.SCENE_VERSION
    companion.empty_display_size = root.empty_display_size / 2
    Timing.of_capture(root).store(companion)
    adopt_rig(companion)  # if an earlier empty of this performer was deleted
    solve_options.copy_shared_options(root, companion)
    return companion


def can_patch(root: bpy.types.Object) -> bool:
    """Whether a range is to be solved within an earlier solve, whose performer is still the one asked for."""
    rig = roles.own(root, roles.RIG)
    return bool(solve_options.span(root) and rig and own_action(rig) and asks_for_same_performer(root))


def has_shared_performer(root: bpy.types.Object) -> bool:
    """Whether a batch calibrated the performer on several takes, and the settings still ask for that one."""
    return bool(root.get(SHARED_PERFORMER)) and asks_for_same_performer(root)


def asks_for_same_performer(root: bpy.types.Object) -> bool:
    return root.get(CALIBRATED_WITH) == solve_options.calibration_choices(root)


def new_file(
    takes: Sequence[Sequence[Motion]], options: dict[str, Any], rate: float | None = None, with_markers: bool = True
) -> list[bpy.types.Object]:
    """Replace the open file with one that holds the performers of each take, at `rate` or the first one's."""
    first = takes[0][0]
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    set_frame_rate(bpy.context.scene, rate or first.rate)
    roots = [
        add_solved_take(
            bpy.context, motions, options | solve_options.model_options(motions[0]), with_markers=with_markers
        )
        for motions in takes
    ]
    spaces = [space for screen in bpy.data.screens for area in screen.areas for space in area.spaces]
    for space in spaces:
        if isinstance(space, bpy.types.SpaceView3D):
            space.region_3d.view_location = first.translations[0]
            space.region_3d.view_distance = VIEW_DISTANCE
    return roots


def add_solved_take(
    context: bpy.types.Context,
    motions: Sequence[Motion],
    options: dict[str, Any],
    armature: bpy.types.Object | None = None,
    with_mesh: bool = True,
    timing: Timing | None = None,
    with_markers: bool = True,
) -> bpy.types.Object:
    """Add a take with these performers, and with its markers if they have any. Return its empty.

    `armature` is the one in the scene that a clip was read from. `timing` puts a solve on other frames than the usual.
    """
    first = motions[0]
    if report_of(first).get("layout") == CLIP:
        root = clip_takes.add_clip_root(context.scene, first, options, armature)
        motions = [clip_takes.placed(context.scene, root, first)]
    elif isinstance(first, Solution) and not (with_markers or first.footage):
        root = add_root(context.scene, first.take, first.stage, timing=timing)
    elif isinstance(first, Solution):
        root = add_take(context.scene, first.take, first.stage, timing)
        reports.show_doubts(root, first.take)
    else:
        root = add_root(context.scene, first, first.stage)
    if isinstance(first, Solution) and first.footage:
        given = {name: value for name, value in options.items() if value is not None}
        solve_options.remember_options(root, first.report.get("choices", {}) | given)
        keep_footage(root, first, len(motions))
    else:
        solve_options.remember_options(root, options)
    roles.select_only(context, bake_all(context, root, motions, with_mesh=with_mesh))
    if armature:  # or the character that it stands in would hide it
        roles.own(roles.own(root, roles.RIG), roles.BODY).show_in_front = True
    add_cameras(context.scene, root, first)
    present(context, root)
    return root


def add_bare_take(
    context: bpy.types.Context, motion: Motion, options: dict[str, Any], like: bpy.types.Object | None = None
) -> bpy.types.Object:
    """Add a clip's take with a rig and no mesh, and return its empty. A mesh takes 20 MB, and most of the time.

    It gets the character, the set and the other body of the take `like`.
    """
    root = clip_takes.add_clip_root(context.scene, motion, options, None)
    solve_options.remember_options(root, options)
    for name in SHARED_IN_LIBRARY if like else ():
        setattr(take_settings.of(root), name, getattr(take_settings.of(like), name))
    bake(context, root, motion, with_mesh=False)
    return root


def save_blend(path: Path) -> None:
    with blender_writing(path.name):
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, relative_remap=False)
    check_complete(path)
