"""Bake the tissue's dynamics for whatever the rig now does: a hand-keyed action, or an edited solve."""

import math

import bpy
import numpy as np

from ...solver.tissue.dynamics import Dynamics
from ...solver.tissue.modes import tissue_of
from ..blender import roles
from ..blender.animation import Curves
from ..blender.playback import play
from ..blender.timing import frame_rate
from ..settings import take_settings
from .figure import shown_shape, solved_performer, tissue_scales
from .flesh_keys import key_tissue
from .heat_map import paint_heat_map
from .rig import bone_names, rest_axes

SLOWEST_RATE = 60.0  # Hz; slower frames would miss the swing


def simulate_flesh(scene: bpy.types.Scene, root: bpy.types.Object) -> None:
    """Key the tissue over the scene's frame range, in the rig's active action."""
    body, rig, chosen = solved_performer(root).body, roles.own(root, roles.RIG), take_settings.of(root)
    mesh, parts = roles.own(rig, roles.BODY), math.ceil(SLOWEST_RATE / frame_rate(scene))
    frames = np.arange(scene.frame_start * parts, scene.frame_end * parts + 1) / parts
    bones = [rig.pose.bones[name] for name in bone_names(rig, body)]
    matrices = np.empty((len(frames), len(bones), 4, 4))
    for index in play(scene, frames, [rig], [mesh] if mesh else []):
        matrices[index] = np.array(rig.matrix_world) @ np.array([bone.matrix for bone in bones])
    scale = np.cbrt(abs(np.linalg.det(matrices[0, 0, :3, :3])))  # a scene's units, or a scaled take
    world = matrices[..., :3, :3] @ rest_axes(rig, body).swapaxes(1, 2) / scale
    dynamics = Dynamics(shown_shape(root), chosen.stiffness, chosen.damping, body)
    tissue = dynamics.simulate(world, matrices[..., :3, 3] / scale, frame_rate(scene) * parts)
    curves = Curves.playing_on(rig)
    if curves is None:
        curves = Curves(bpy.data.actions.new(f"{root.name} Flesh"))
        curves.play_on(rig)
    key_tissue(curves, frames, tissue / tissue_scales(root), patch=True)
    if mesh:
        paint_heat_map(mesh, tissue, tissue_of(body).directions)
    scene.frame_set(scene.frame_current)
