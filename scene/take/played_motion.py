"""What a take's rig now plays, edits included, as a solution without markers."""

from dataclasses import replace

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.capture.take import Stage, Take
from ...solver.geometry.rotations import quaternions_from_matrices, without_sign_jumps
from ...solver.solution import Solution
from ...solver.tissue.modes import load_tissue
from ..blender import roles
from ..blender.animation import Curves, sample_curve
from ..blender.timing import Timing, frame_rate
from ..body.figure import shown_shape, solved_performer, tissue_scales
from ..body.flesh_keys import EXAGGERATION, GAINS
from ..characters.performance import played_motion
from ..export.cast import Actor, frames_of
from ..settings import take_settings
from .marker_empties import SOURCE


def played_solution(
    scene: bpy.types.Scene, root: bpy.types.Object, rate: float | None, span: tuple[float, float] | None
) -> Solution:
    """In the take's own space, with its stage as the file had it. Its tissue is as exaggerated."""
    rig, performer = roles.own(root, roles.RIG), replace(solved_performer(root), shape=shown_shape(root))
    rate = rate or frame_rate(scene) / Timing.of(root).step
    frames = frames_of(scene, [Actor(root, rig, [])], span, rate)
    turns, heads, tissue = played_motion(scene, root, frames)
    local = np.concatenate([turns[:, :1], turns[:, performer.body.parents[1:]].swapaxes(2, 3) @ turns[:, 1:]], axis=1)
    rotations = without_sign_jumps(quaternions_from_matrices(local)).astype(np.float32)
    curves = Curves.playing_on(rig)

    def control(name: str) -> Array:
        curve = curves and curves.find(f'["{name}"]')
        return sample_curve(curve, frames) if curve else np.full(len(frames), rig.get(name, 1.0))

    gains = np.transpose([control(GAINS[group]) * control(EXAGGERATION) for group in load_tissue().groups])
    tissue = (tissue * gains * tissue_scales(root)).astype(np.float32)
    source, nothing = roles.recording_of(root)[SOURCE], np.zeros((len(frames), 0, 3), np.float32)
    x, y = source.get("tilt", (0, 0))
    take, stage = Take(root.name, (), nothing, rate, source["units"]), Stage(source["up"], source["floor"], (x, y))
    report = {"subject": take_settings.of(root).subject}
    return Solution(take, stage, performer, rotations, heads[:, 0], (), nothing, report, tissue, 1.0)
