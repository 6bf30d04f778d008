"""The cameras of a video take, each with its clip behind the scene."""

from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...solver.reports.report import Report
from ..blender import roles
from ..blender.timing import Timing

SENSOR = 36.0  # millimetres along the picture's longer side


def add_cameras(scene: bpy.types.Scene, root: bpy.types.Object, report: Report) -> None:
    """The first becomes the scene's, and sets its size. Blender's cameras have no distortion."""
    for number, found in enumerate(report.get("cameras", ())):
        (width, height), matrix, lens = found["size"], np.array(found["matrix"]), bpy.data.cameras.new(found["name"])
        longer = max(width, height)
        lens.sensor_width, lens.lens = SENSOR, SENSOR * matrix[0, 0] / longer
        lens.shift_x, lens.shift_y = (width / 2 - matrix[0, 2]) / longer, (matrix[1, 2] - height / 2) / longer
        camera = roles.add_object(f"{found['name']} Camera", lens, roles.CAMERA, root)
        axes = Matrix((np.transpose(found["rotation"]) * (1, -1, -1)).tolist())
        camera.location, camera.rotation_euler = found["position"], axes.to_euler()
        if found["clip"]:
            with suppress(RuntimeError):  # a saved solve outlives its clip
                _add_background(lens, found["clip"], Timing.of(root))
        if not number:
            scene.camera, scene.render.resolution_x, scene.render.resolution_y = camera, width, height


def _add_background(lens: Any, clip: str, timing: Timing) -> None:
    image, background = bpy.data.images.load(clip, check_existing=True), lens.background_images.new()
    background.image, background.alpha, background.frame_method, lens.show_background_images = image, 1, "FIT", True
    playing = background.image_user
    playing.frame_start, playing.frame_duration, playing.use_auto_refresh = 1, 1_000_000, True
    # Blender shows a frame of the clip for each of the scene's, whatever their rates.
    lens.driver_add(
        "background_images[0].image_user.frame_offset"
    ).driver.expression = f"round((frame - {timing.start}) / {timing.step:.8f}) + {timing.first} - frame"
