"""A still of a solve: several of its moments side by side, with their markers."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..solver.arrays import Array
from ..solver.body.model import load_body
from ..solver.solution import Solution
from .mesh import body_mesh, plain_material

GAP = 0.12  # metres between bodies
SIZE = (1500, 620)
CAMERA_DISTANCE = 14.0
TURN = np.radians(28)  # of each body, for a three-quarter view


def write_picture(solution: Solution, seconds: Sequence[float], path: Path) -> None:
    """Replaces the open file. Renders with Cycles, the one engine that needs no graphics driver."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene, frames = bpy.context.scene, [round(moment * solution.take.rate) for moment in seconds]
    turn = np.array([[np.cos(TURN), np.sin(TURN), 0], [-np.sin(TURN), np.cos(TURN), 0], [0, 0, 1]])
    width, top = 0.0, 0.0
    for vertices, markers in zip(solution.vertices(frames) @ turn, solution.markers[frames] @ turn):
        shift = (width - vertices[:, 0].min(), -vertices[:, 1].mean(), 0)
        _add(body_mesh("Body", load_body(), vertices + shift))
        _add_markers(markers + shift)
        width, top = width + np.ptp(vertices[:, 0]) + GAP, max(top, vertices[:, 2].max())
    _add_studio(scene, width - GAP, top)
    _render(scene, path)


def _render(scene: Any, path: Path) -> None:
    cycles = scene.cycles
    scene.render.engine, cycles.device, cycles.max_bounces = "CYCLES", "CPU", 2
    cycles.use_denoising = import_module("_cycles").with_openimagedenoise  # some Linux builds lack it
    cycles.samples = 12 if cycles.use_denoising else 48
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.view_settings.view_transform = "Standard"
    bpy.ops.render.render()
    next(image for image in bpy.data.images if image.type == "RENDER_RESULT").save_render(str(path))


def _add(data: Any) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _add_markers(positions: Array) -> None:
    cloud = bpy.data.meshes.new("Markers")
    cloud.from_pydata(positions.tolist(), [], [])
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.013)
    ball = bpy.context.object
    ball.active_material, ball.parent = plain_material("Marker", (1, 0.45, 0.03, 1), 0.4), _add(cloud)
    ball.parent.instance_type = "VERTS"


def _add_studio(scene: bpy.types.Scene, width: float, top: float) -> None:
    bpy.ops.mesh.primitive_plane_add(size=400)
    bpy.context.object.active_material = plain_material("Floor", (0.62, 0.62, 0.64, 1), 1)
    scene.world = bpy.data.worlds.new("Studio")
    scene.world.color = (0.7, 0.7, 0.72)
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.6, 0.35
    _add(sun).rotation_euler = (0.85, 0, -0.6)
    lens = bpy.data.cameras.new("Camera")
    lens.lens = lens.sensor_width * CAMERA_DISTANCE / (1.1 * max(width, 1.05 * top * SIZE[0] / SIZE[1]))
    scene.camera, view = _add(lens), Vector((0, 1, -0.17))
    scene.camera.location = Vector((width / 2, 0, top * 0.48)) - view * CAMERA_DISTANCE
    scene.camera.rotation_euler = view.to_track_quat("-Z", "Y").to_euler()
