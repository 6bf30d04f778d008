"""Put a solve in the scene, or in a .blend of its own."""

import json
from pathlib import Path
from typing import Any

import bpy

from ..solver.body.model import load_body
from ..solver.errors import FleshoutError
from ..solver.report import merged
from ..solver.solution import Solution
from . import roles, settings
from .action import key_rig, own_action
from .figure import PERFORMER, fit_figure, shown_shape
from .heat_map import paint_heat_map
from .markers import add_take
from .timing import Timing, set_frame_rate

CALIBRATED_WITH = "fleshout_calibrated_with"
VIEW_DISTANCE = 6.0  # metres


def bake(
    context: bpy.types.Context, root: bpy.types.Object, solution: Solution, patch: bool = False
) -> bpy.types.Object:
    """Give a take its body, or update the one it has, and return the rig. A `patch` keeps the other frames."""
    frames = Timing.of(root).frames(solution.take.first_frame, len(solution.translations))
    root[PERFORMER], root[CALIBRATED_WITH] = (
        json.dumps(solution.performer.as_json()),
        settings.calibration_choices(root),
    )
    warnings = fit_figure(context, root, settings.other_size(root), solution.exaggeration)
    rig, chosen = roles.own(root, roles.RIG), settings.of(root)
    warnings += key_rig(rig, load_body(), solution, shown_shape(root), frames, patch)
    if not patch:
        paint_heat_map(roles.own(rig, roles.BODY), solution.tissue)
    if not chosen.use_other_body:
        chosen.other_height, chosen.other_mass = solution.performer.height, solution.performer.mass
    settings.show_report(root, merged(solution.report, {"warnings": warnings}))
    context.scene.frame_set(context.scene.frame_current)
    return rig


def can_patch(root: bpy.types.Object) -> bool:
    """Whether a range is to be solved within an earlier solve, whose performer is still the one asked for."""
    rig = roles.own(root, roles.RIG)
    same_performer = root.get(CALIBRATED_WITH) == settings.calibration_choices(root)
    return bool(settings.span(root) and rig and own_action(rig) and same_performer)


def write_blend(solution: Solution, options: dict[str, Any], path: Path) -> None:
    """Replace the open file with a new one that holds the solve alone, and save that."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    set_frame_rate(bpy.context.scene, solution.take.rate)
    with settings.registered():
        root = add_take(bpy.context.scene, solution.take, solution.stage)
        settings.remember_options(root, options)
        roles.select_only(bpy.context, bake(bpy.context, root, solution))
    for space in (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces):
        if isinstance(space, bpy.types.SpaceView3D):
            space.region_3d.view_location, space.region_3d.view_distance = solution.translations[0], VIEW_DISTANCE
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, relative_remap=False)
    except RuntimeError as error:
        raise FleshoutError(f"{path.name} cannot be written ({str(error).strip()}); choose another place.") from error
