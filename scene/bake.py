"""Put a solve in the scene, or in a .blend of its own."""

import json
from pathlib import Path
from typing import Any

import bpy

from ..solver.body.model import load_body
from ..solver.errors import FleshoutError
from ..solver.performer import Performer
from ..solver.solution import Solution
from . import roles, settings
from .markers import add_take
from .mesh import fit_mesh
from .rig import fit_rig, key_rig
from .timing import Timing, set_frame_rate

PERFORMER = "fleshout_performer"
VIEW_DISTANCE = 6.0  # metres


def bake(context: bpy.types.Context, root: bpy.types.Object, solution: Solution) -> bpy.types.Object:
    """Give a take its body, or bring the one it has up to date. Returns the rig."""
    body, shape = load_body(), solution.performer.shape
    rig = fit_rig(context, root, body, shape)
    fit_mesh(rig, body, shape)
    key_rig(rig, body, solution, Timing.of(root).frames(solution.take.first_frame, len(solution.translations)))
    root[PERFORMER] = json.dumps(solution.performer.as_json())
    settings.show_report(root, solution.report)
    context.scene.frame_set(context.scene.frame_current)
    return rig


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
