"""A still of a saved scene: moments of its performer, with their markers, and of its characters, side by side."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...solver.export.completeness import check_complete
from ..blender import roles
from ..blender.failures import blender_writing
from ..blender.timing import frame_rate
from ..body.mesh import plain_material
from ..characters.members import bounds, rig_of

GAP = 0.12  # metres between figures
PIXELS = 1600  # across
CAMERA_DISTANCE = 2.5  # times the picture's width
TURN = np.radians(28)  # of each figure, for a three-quarter view


def write_picture(blend: Path, seconds: Sequence[float], path: Path) -> None:
    """Replaces the open file. Renders with Cycles, the one engine that needs no graphics driver.

    Characters are scaled to the performer's height.
    """
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    scene, originals = bpy.context.scene, bpy.context.scene.objects[:]
    root = roles.takes_in(scene)[0]
    performer = roles.own(root, roles.RIG)
    parts = [obj for obj in originals if obj.get(roles.ROLE) == roles.CHARACTER]
    rigs = dict.fromkeys(map(rig_of, parts))
    figures = [[roles.own(performer, roles.BODY)], *([obj for obj in parts if rig_of(obj) == rig] for rig in rigs)]
    heights, width, top = [_rest_height(meshes) for meshes in figures], 0.0, 0.0
    for moment in seconds:
        scene.frame_set(scene.frame_start + round(moment * frame_rate(scene)))
        left = performer.pose.bones["thigh_l"].head - performer.pose.bones["thigh_r"].head
        turn = Matrix.Rotation(TURN - np.arctan2(left.y, left.x), 4, "Z")
        for meshes, height in zip(figures, heights):
            copies = [_frozen(obj) for obj in meshes] + ([_markers(root)] if meshes is figures[0] else [])
            for copy in copies:
                copy.data.transform(turn @ Matrix.Scale(heights[0] / height, 4))
            bpy.context.view_layer.update()
            low, high = bounds(copies[: len(meshes)])
            for copy in copies:
                copy.location = (width - low[0], -(low[1] + high[1]) / 2, 0)
            width, top = width + high[0] - low[0] + GAP, max(top, high[2])
    for obj in originals:
        obj.hide_render = True
    _add_studio(scene, width - GAP, top)
    _render(scene, path)


def _rest_height(meshes: Sequence[bpy.types.Object]) -> float:
    armature = rig_of(meshes[0]).data
    armature.pose_position = "REST"
    graph = bpy.context.evaluated_depsgraph_get()
    height = float(np.ptp(bounds([obj.evaluated_get(graph) for obj in meshes])[:, 2]))
    armature.pose_position = "POSE"
    return height


def _frozen(obj: bpy.types.Object) -> Any:
    mesh = bpy.data.meshes.new_from_object(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()))
    mesh.transform(obj.matrix_world)
    return _add(mesh)


def _render(scene: Any, path: Path) -> None:
    cycles = scene.cycles
    scene.render.engine, cycles.device, cycles.max_bounces = "CYCLES", "CPU", 2
    cycles.use_denoising = import_module("_cycles").with_openimagedenoise  # some Linux builds lack it
    cycles.samples = 12 if cycles.use_denoising else 48
    scene.view_settings.view_transform = "Standard"
    bpy.ops.render.render()
    result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
    with blender_writing(path.name):
        result.save_render(str(path))
    check_complete(path)


def _add(data: Any) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _markers(root: bpy.types.Object) -> Any:
    cloud = bpy.data.meshes.new("Markers")
    cloud.from_pydata([obj.matrix_world.translation for obj in roles.markers_of(root) if not obj.hide_viewport], [], [])
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.013)
    ball = bpy.context.object
    ball.active_material, ball.parent = plain_material("Marker", (1, 0.45, 0.03, 1), 0.4), _add(cloud)
    ball.parent.instance_type = "VERTS"
    return ball.parent


def _add_studio(scene: bpy.types.Scene, width: float, top: float) -> None:
    bpy.ops.mesh.primitive_plane_add(size=400)
    bpy.context.object.active_material = plain_material("Floor", (0.62, 0.62, 0.64, 1), 1)
    scene.world = bpy.data.worlds.new("Studio")
    scene.world.color = (0.7, 0.7, 0.72)
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.6, 0.35
    _add(sun).rotation_euler = (0.85, 0, -0.6)
    lens = bpy.data.cameras.new("Camera")
    lens.sensor_fit, lens.lens = "HORIZONTAL", lens.sensor_width * CAMERA_DISTANCE / 1.08
    scene.render.resolution_x, scene.render.resolution_y = PIXELS, round(PIXELS * (top + 0.35) / (1.05 * width))
    scene.camera, view = _add(lens), Vector((0, 1, -0.17))
    scene.camera.location = Vector((width / 2, 0, top * 0.48)) - view * CAMERA_DISTANCE * width
    scene.camera.rotation_euler = view.to_track_quat("-Z", "Y").to_euler()
