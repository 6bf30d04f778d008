"""Put a solve in the scene, or in a .blend of its own."""

import json
from pathlib import Path
from typing import Any

import bpy

from ..solver.body.model import load_body
from ..solver.errors import FleshoutError
from ..solver.performer import Performer
from ..solver.report import merged
from ..solver.solution import Solution
from . import roles, settings
from .action import key_rig, own_action
from .markers import add_take
from .mesh import fit_mesh
from .rig import fit_rig
from .timing import Timing, set_frame_rate

PERFORMER, CALIBRATED_WITH = "fleshout_performer", "fleshout_calibrated_with"
VIEW_DISTANCE = 6.0  # metres


def bake(
    context: bpy.types.Context, root: bpy.types.Object, solution: Solution, patch: bool = False
) -> bpy.types.Object:
    """Give a take its body, or update the one it has, and return the rig. A `patch` keeps the other frames."""
    body, shape = load_body(), solution.performer.shape
    frames = Timing.of(root).frames(solution.take.first_frame, len(solution.translations))
    rig = fit_rig(context, root, body, shape)
    warnings = fit_mesh(rig, body, shape) + key_rig(rig, body, solution, frames, patch)
    root[PERFORMER], root[CALIBRATED_WITH] = (
        json.dumps(solution.performer.as_json()),
        settings.calibration_choices(root),
    )
    settings.show_report(root, merged(solution.report, {"warnings": warnings}))
    context.scene.frame_set(context.scene.frame_current)
    return rig


def can_patch(root: bpy.types.Object) -> bool:
    """Whether a range is to be solved within an earlier solve, whose performer is still the one asked for."""
    rig = roles.own(root, roles.RIG)
    same_performer = root.get(CALIBRATED_WITH) == settings.calibration_choices(root)
    return bool(settings.span(root) and rig and own_action(rig) and same_performer)


def solved_performer(root: bpy.types.Object) -> Performer:
    return Performer.from_json(json.loads(root[PERFORMER]))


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
