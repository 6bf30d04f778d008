"""Film meshes in Blender with a known camera, as a colour clip and as a depth sensor would."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
import bpy
import numpy as np
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from fleshout.solver.arrays import Array
from fleshout.solver.geometry.rotations import rotvecs_from_matrices
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.video.camera_model import Camera

RATE = 30
DEPTH_SHRINKING = 4  # the colour picture's pixels across one of depth
GRAZING = 0.2  # the cosine under which a sensor gets no answer


def camera_at(position: Sequence[float], target: Sequence[float], size: tuple[int, int], lens: float) -> Camera:
    ahead = unit(np.subtract(target, position))
    right = unit(np.cross(ahead, (0, 0, 1)))
    matrix = Camera.guessed("", size, lens).matrix
    return Camera("cam1", size, matrix, np.array([right, np.cross(ahead, right), ahead]), np.array(position))


def write_calibration(camera: Camera, path: Path) -> None:
    entries = {
        "size": list(camera.size),
        "matrix": camera.matrix.tolist(),
        "rotation": rotvecs_from_matrices(camera.rotation).tolist(),
    }
    entries["translation"] = (-camera.rotation @ camera.position).tolist()
    path.write_text("\n".join([f"[{camera.name}]", *(f"{name} = {value}" for name, value in entries.items())]), "utf-8")


def new_stage(camera: Camera, colours: str) -> Any:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene: Any = bpy.context.scene
    scene.camera = add(bpy.data.cameras.new("Camera"))
    scene.camera.data.lens = 36 * camera.matrix[0, 0] / max(camera.size)
    scene.camera.matrix_world = Matrix(
        [*np.c_[camera.rotation.T * (1, -1, -1), camera.position].tolist(), [0, 0, 0, 1]]
    )
    scene.render.resolution_x, scene.render.resolution_y = camera.size
    scene.render.engine, scene.display.render_aa, scene.display.shading.color_type = (
        "BLENDER_WORKBENCH",
        "FXAA",
        colours,
    )
    scene.world, scene.view_settings.view_transform, scene.view_settings.exposure = (
        bpy.data.worlds.new("World"),
        "Standard",
        0.7,
    )
    scene.world.color = (0.45, 0.45, 0.42)
    return scene


def add(data: Any) -> Any:
    obj, context = bpy.data.objects.new(data.name, data), bpy.context
    context.scene.collection.objects.link(obj)  # type: ignore[union-attr]
    return obj


def film(scene: Any, mesh: Any, vertices: Array, path: Path) -> None:
    """The mesh at (F, V, 3) vertices."""

    def pose(scene: Any, *_: object) -> None:
        mesh.vertices.foreach_set(
            "co", vertices[min(scene.frame_current, len(vertices)) - 1].astype(np.float32).ravel()
        )
        mesh.update()

    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format, scene.render.ffmpeg.format, scene.render.filepath = (
        "FFMPEG",
        "MPEG4",
        str(path),
    )
    scene.frame_end, scene.render.fps, scene.render.ffmpeg.constant_rate_factor = len(vertices), RATE, "HIGH"
    bpy.app.handlers.frame_change_pre.append(pose)
    bpy.ops.render.render(animation=True)
    bpy.app.handlers.frame_change_pre.remove(pose)


def sensed_depth(camera: Camera, vertices: Array, faces: Sequence[Any], rng: np.random.Generator) -> Array:
    """(H, W) metres, with noise that grows with the square of distance, and holes at grazing angles."""
    tree: Any = BVHTree.FromPolygons(vertices.tolist(), faces)
    width, height = np.array(camera.size) // DEPTH_SHRINKING
    pixels = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * DEPTH_SHRINKING
    rays, depths = camera.rays(pixels + rng.normal(0, 0.8, pixels.shape)), np.zeros(len(pixels))
    for number, ray in enumerate((rays @ camera.rotation).tolist()):
        _, normal, _, distance = tree.ray_cast(camera.position, ray)
        depths[number] = distance * rays[number, 2] if normal and distance and abs(normal.dot(ray)) > GRAZING else 0
    return (depths + (depths > 0) * rng.normal(0, 0.0012 + 0.0019 * (depths - 0.4) ** 2)).reshape(height, width)


def write_depth(depth: Array, path: Path) -> None:
    encoder: Any = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *depth.shape, "gray16be"
    frame = av.VideoFrame.from_ndarray((1000 * depth).clip(0, 65535).round().astype(np.uint16), "gray16be")
    path.write_bytes(b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)])))
