"""Render a take of the open file, in a process of its own: that changes the file, and a graphics driver can crash."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.export.choices import Delivery
from ...solver.export.completeness import check_complete
from ...solver.storage.drafts import scratch, writing
from ..blender import roles
from ..blender.failures import cause_of
from ..blender.timing import frame_rate, set_frame_rate
from ..export.cast import cast_of, frames_of, performing, with_companions
from ..export.mirror import Mirror
from ..settings import take_settings
from .camera import add_camera
from .line_up import add_markers, line_up
from .studio import add_shadow, furnish, set_engine, show_heat, template_scene

RATE, VIDEO_SIZE, PICTURE_SIZE = 30.0, (800, 600), (1600, 1000)
ROWS, COLUMNS = 2, 4  # of moments in a picture
LOOKS = 10.0  # a second, at the figures, to aim the camera by


def render(take: Any, path: Path, chosen: Delivery, character: Any, progress: Callable[[float], None]) -> None:
    """An .mp4, or a .png of moments spread over the take; of its middle alone in a template."""
    source, video = bpy.context.scene, path.suffix.lower() == ".mp4"
    cast = [actor for actor in cast_of(source, with_companions(take), chosen.figures, character) if actor.meshes]
    if not cast:
        raise FleshoutError(f"{take.name} has no mesh that renders; enable one in renders.")
    scene = template_scene(Path(chosen.template)) if chosen.template else bpy.data.scenes.new("Review")
    if chosen.fps or not chosen.template:
        set_frame_rate(scene, chosen.fps or RATE)
    if chosen.engine or not chosen.template:
        set_engine(scene, chosen.engine or "workbench")
    frames, metre = frames_of(source, cast, chosen.span, frame_rate(scene)), 1 / scene.unit_settings.scale_length
    grid = (1, 1) if video or chosen.template or len(frames) < ROWS * COLUMNS else (ROWS, COLUMNS)
    width, height = _set_size(scene, chosen, video, grid)
    mirror, seconds = Mirror(bpy.context, scene, frames), (len(frames) - 1) / frame_rate(scene)
    looks = np.linspace(frames[0], frames[-1], round(seconds * LOOKS) + 1)
    with performing(cast):
        placed, figures = line_up(mirror, cast, looks, rescaled=not chosen.template or chosen.figures == "both"), []
        for actor, scale, shift in zip(cast, placed.scales, placed.shifts):
            place = partial(_placed, metre * scale, metre * shift)
            figures += [mirror.add_copy(obj, obj.name, place) for obj in actor.meshes]
        if chosen.markers and roles.markers_of(take):
            add_markers(mirror, take, metre)
        if not chosen.template:
            furnish(scene, placed.outlines.min(axis=(0, 1)), placed.outlines.max(axis=(0, 1)), placed.heading)
            for figure in figures if scene.render.engine == "BLENDER_WORKBENCH" else ():
                add_shadow(mirror, figure, placed.heading)
            scenery = take_settings.of(roles.recording_of(take)).scenery
            for obj in [
                obj for obj in (scenery.all_objects if scenery else ()) if obj.type == "MESH" and not obj.hide_render
            ]:
                mirror.add_copy(obj, obj.name)
        if not scene.camera:
            add_camera(scene, metre * placed.outlines, LOOKS, placed.heading, width / height)
        if chosen.heat_map:
            show_heat(scene, figures)
        try:
            with mirror.following(lambda index: progress(index / len(frames))), bpy.context.temp_override(scene=scene):
                _render_video(scene, path) if video else _render_moments(scene, grid, path)
        except RuntimeError as error:
            cause = cause_of(error)
            raise FleshoutError(f"{path.name} cannot be rendered ({cause}); try another engine or place.") from error


def _placed(scale: float, shift: Array, vertices: Array) -> Array:
    return scale * vertices + shift


def _set_size(scene: Any, chosen: Delivery, video: bool, grid: tuple[int, int]) -> tuple[int, int]:
    """Of one moment. H.264 needs even sides."""
    output = scene.render
    own = [side * output.resolution_percentage // 100 for side in (output.resolution_x, output.resolution_y)]
    width, height = chosen.size or (own if chosen.template else VIDEO_SIZE if video else PICTURE_SIZE)
    width, height = (side // parts + side % 2 * video for side, parts in zip((width, height), grid[::-1]))
    output.resolution_x, output.resolution_y, output.resolution_percentage = width, height, 100
    output.use_border = output.use_file_extension = output.use_sequencer = False
    scene.frame_step = 1
    return width, height


def _render_video(scene: Any, path: Path) -> None:
    output = scene.render
    if bpy.app.version >= (5, 0):
        output.image_settings.media_type = "VIDEO"
    output.image_settings.file_format, output.ffmpeg.format, output.ffmpeg.codec = "FFMPEG", "MPEG4", "H264"
    output.ffmpeg.constant_rate_factor, output.ffmpeg.audio_codec = "HIGH", "NONE"
    with scratch() as folder:  # Blender reads # and braces in a path as patterns
        output.filepath = str(folder / "review.mp4")
        bpy.ops.render.render(animation=True)
        video = next(folder.iterdir(), folder / "review.mp4")
        check_complete(video, path.name)
        with writing(path):
            path.write_bytes(video.read_bytes())


def _render_moments(scene: Any, grid: tuple[int, int], path: Path) -> None:
    output, tiles, count = scene.render, [], grid[0] * grid[1]
    if bpy.app.version >= (5, 0):
        output.image_settings.media_type = "IMAGE"
    output.image_settings.file_format, output.image_settings.color_depth = "PNG", "8"
    with scratch() as folder:
        for number in range(count):
            scene.frame_set(scene.frame_start + int((number + 0.5) / count * (scene.frame_end + 1 - scene.frame_start)))
            output.filepath = str(folder / f"{number}.png")
            bpy.ops.render.render(write_still=True)
            check_complete(Path(output.filepath), path.name)
            tile: Any = bpy.data.images.load(output.filepath)
            tiles.append(np.empty((tile.size[1], tile.size[0], 4), np.float32))
            tile.pixels.foreach_get(tiles[-1].ravel())
    pixels = np.vstack([np.hstack(tiles[first : first + grid[1]]) for first in range(0, count, grid[1])][::-1])
    sheet: Any = bpy.data.images.new("Review", pixels.shape[1], pixels.shape[0], alpha=True)
    sheet.pixels.foreach_set(pixels.ravel())
    sheet.save(filepath=str(path))
    check_complete(path)
