"""A camera that keeps the figures in view, and does not shake with them."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.geometry.filters import envelope, resampled, smoothed
from ...solver.geometry.rotations import matrices_from_rotvecs
from ..blender.animation import Curves
from .studio import add_to

LENS, DIP, MARGIN = 45.0, 0.2, 1.12  # millimetres on the picture's height of 36, radians below level, and a factor
FOLLOWING, RISING, ZOOMING = 0.35, 0.8, 1.5  # seconds


def view_axes(heading: float) -> Array:
    """(3, 3) with the camera's right, up and back as columns. At heading zero it looks along +Y."""
    return matrices_from_rotvecs(np.array([0, 0, heading])) @ matrices_from_rotvecs(np.array([np.pi / 2 - DIP, 0, 0]))


def add_camera(scene: Any, outlines: Array, rate: float, heading: float, aspect: float) -> None:
    """For (T, N, 3) points at `rate` a second, which span the scene's frames."""
    centres = (outlines.min(axis=1) + outlines.max(axis=1)) / 2
    targets = np.c_[smoothed(centres[:, :2], FOLLOWING * rate), smoothed(centres[:, 2], RISING * rate)]
    right, up, back = np.moveaxis((outlines - targets[:, None]) @ view_axes(heading), 2, 0)
    needed = (back + MARGIN * LENS / 18 * np.maximum(np.abs(right) / aspect, np.abs(up))).max(axis=1)
    distances = envelope(np.maximum(needed, np.median(needed)), round(ZOOMING * rate))
    frames, lens = np.arange(scene.frame_start, scene.frame_end + 1), bpy.data.cameras.new("Review")
    places = resampled(
        targets + np.outer(distances, view_axes(heading)[:, 2]), np.linspace(0, len(targets) - 1, len(frames))
    )
    lens.sensor_fit, lens.sensor_height, lens.lens = "VERTICAL", 36, LENS
    lens.clip_start, lens.clip_end = distances.min() / 50, distances.max() * 200
    scene.camera, curves = add_to(scene, lens), Curves(bpy.data.actions.new("Review"))
    scene.camera.rotation_euler = (np.pi / 2 - DIP, 0, heading)
    curves.key("location", "Position", frames, places)
    curves.play_on(scene.camera)
