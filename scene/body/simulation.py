"""Bake the tissue's dynamics for whatever the rig now does: a hand-keyed action, or an edited solve."""

import math

import bpy
import numpy as np

from ...solver.geometry.cycles import Cycle, closed
from ...solver.options import Options
from ...solver.tissue.dynamics import SETTLING_SECONDS, Dynamics
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.animation import Curves
from ..blender.timing import frame_rate
from ..characters.character_settings import FLESH_FORM
from ..settings import take_settings
from ..take.played_motion import played_bones
from .figure import shown_shape, solved_performer, tissue_scales
from .flesh_keys import key_tissue
from .heat_map import paint_heat_map
from .rig import rest_axes

SLOWEST_RATE = 60.0  # Hz; slower frames would miss the swing


def simulate_flesh(scene: bpy.types.Scene, root: bpy.types.Object) -> None:
    """Key the tissue over the scene's frame range, in the rig's active action."""
    substeps = math.ceil(SLOWEST_RATE / frame_rate(scene))
    frames = np.arange(scene.frame_start * substeps, scene.frame_end * substeps + 1) / substeps
    rig = roles.own(root, roles.RIG)
    body = solved_performer(root).body

    # The flesh also feels moved or scaled bones and a mirrored take, which a Motion's quaternions cannot hold.
    played = played_bones(scene, root, frames)
    world_from_bone = played.world_from_rig[:, None] @ played.rig_from_bone
    scale = np.cbrt(abs(np.linalg.det(world_from_bone[0, 0, :3, :3])))  # a scene's units, or a scaled take
    from_rest = world_from_bone[..., :3, :3] @ rest_axes(rig, body).swapaxes(1, 2) / scale
    chosen = Options(**FLESH_FORM.read(take_settings.of(root)))
    dynamics = Dynamics(shown_shape(root), *chosen.flesh_factors, body)
    positions = world_from_bone[..., :3, 3] / scale
    rate = frame_rate(scene) * substeps
    if cycle := Cycle.of(positions, round(SETTLING_SECONDS * rate), 1):
        travelling = cycle.padded(positions) + cycle.travelled()[:, None]
        tissue = closed(cycle.cut(dynamics.simulate(cycle.padded(from_rest), travelling, rate)))
    else:
        tissue = dynamics.simulate(from_rest, positions, rate)

    curves = Curves.playing_on(rig)
    if curves is None:
        curves = Curves(bpy.data.actions.new(f"{root.name} Flesh"))
        curves.play_on(rig)
    key_tissue(curves, frames, tissue / tissue_scales(root), patch=True)
    if mesh := roles.own(rig, roles.BODY):
        paint_heat_map(mesh, tissue, tissue_of(body).directions)
    scene.frame_set(scene.frame_current)
