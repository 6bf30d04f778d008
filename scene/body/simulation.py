"""Bake the tissue's dynamics for whatever the rig now does: a hand-keyed action, or an edited solve."""

import math

import bpy
import numpy as np

from ...solver.stages.finishing import with_simulated_tissue
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.animation import Curves
from ..blender.timing import frame_rate
from ..settings import take_settings
from ..take.played_motion import played_motion
from .figure import tissue_scales
from .flesh_keys import key_tissue
from .heat_map import paint_heat_map

SLOWEST_RATE = 60.0  # Hz; slower frames would miss the swing


def simulate_flesh(scene: bpy.types.Scene, root: bpy.types.Object) -> None:
    """Key the tissue over the scene's frame range, in the rig's active action."""
    substeps = math.ceil(SLOWEST_RATE / frame_rate(scene))
    frames = np.arange(scene.frame_start * substeps, scene.frame_end * substeps + 1) / substeps
    motion = played_motion(scene, root, frames, frame_rate(scene) * substeps, in_world=True)
    chosen = take_settings.of(root)
    motion = with_simulated_tissue(motion, chosen.stiffness, chosen.damping)

    rig = roles.own(root, roles.RIG)
    curves = Curves.playing_on(rig)
    if curves is None:
        curves = Curves(bpy.data.actions.new(f"{root.name} Flesh"))
        curves.play_on(rig)
    key_tissue(curves, frames, motion.tissue / tissue_scales(root), patch=True)
    if mesh := roles.own(rig, roles.BODY):
        paint_heat_map(mesh, motion.tissue, tissue_of(motion.performer.body).directions)
    scene.frame_set(scene.frame_current)
