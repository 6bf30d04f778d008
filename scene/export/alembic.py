"""Write every vertex in every frame as Alembic.

Alembic's library aborts the process when a write fails, which would cost the animator their scene. So the vertices are
recorded here, as point caches, and a second Blender plays those to its exporter.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import bpy

from ...solver.arrays import Array
from ...solver.errors import WorkerError
from ...solver.export.completeness import check_complete
from ...solver.runtime.progress_callback import Progress
from ...solver.runtime.progress_shares import Advance, begin_stage
from ...solver.runtime.worker import Job
from ...solver.storage.drafts import scratch, writing
from ..blender.playback import other_meshes, play, watching_frames
from ..blender.second_blender import SecondBlender
from ..blender.timing import frame_rate, set_frame_rate
from ..body.heat_map import remove_heat_map
from .live_copies import LiveCopies, vertex_count_error

MESHES_FILE = "meshes.blend"  # the still meshes, which lie beside their point caches


class _Exporter(SecondBlender):
    jobs = "fleshout.scene.export.alembic"


def write_alembic(
    context: Any, stage: Any, meshes: Mapping[str, Any], shifts: Array, frames: Array, path: Path, progress: Progress
) -> None:
    """Write the meshes, under the names given, as they play at the (F,) scene frames. `stage` is an empty scene.

    Each is moved by its row of the (M, 3) `shifts`, in metres.
    """
    live = LiveCopies(context, stage, frames)
    copies = [live.add_copy(obj, name) for name, obj in meshes.items()]
    for copy in copies:
        copy.shape_key_clear()  # a point cache will move it
        remove_heat_map(copy.data)
    with scratch() as folder, closing(_Exporter()) as exporter:
        with writing(folder):
            advance = begin_stage(progress, "Reading the motion")
            _record_caches(live, list(meshes.values()), copies, shifts, frames, folder, advance)
            bpy.data.libraries.write(str(folder / MESHES_FILE), set(copies), path_remap="ABSOLUTE")
        check_complete(folder / MESHES_FILE, path.name)
        arguments = {
            "folder": folder,
            "names": [copy.name for copy in copies],
            "frame_count": len(frames),
            "rate": frame_rate(stage),
            "out": path.absolute(),
        }
        try:
            exporter.run(Job("export", path.name, arguments), progress)
        except WorkerError:
            if path.exists():  # it got as far as writing, and a file that is cut short says more than the crash
                check_complete(path)
            raise
    check_complete(path)


def _record_caches(
    live: LiveCopies,
    meshes: Sequence[Any],
    copies: Sequence[Any],
    shifts: Array,
    frames: Array,
    folder: Path,
    advance: Advance,
) -> None:
    """Write each mesh's vertices in the PC2 format, which the Mesh Cache modifier reads."""
    with ExitStack() as stack:
        caches = [stack.enter_context(_cache_path(folder, index).open("wb")) for index in range(len(meshes))]
        for cache, copy in zip(caches, copies):
            cache.write(_pc2_header(len(copy.data.vertices), len(frames)))
        playback = play(live.source, frames, meshes, other_meshes(live.source, meshes))
        stack.enter_context(closing(playback))  # so that the scene is put back at once after an error
        for index in playback:
            advance(index / len(frames))
            for cache, obj, copy, shift in zip(caches, meshes, copies, shifts):
                vertices = live.source_vertices(obj) + shift
                if len(vertices) != len(copy.data.vertices):
                    raise vertex_count_error(copy.name)
                cache.write(vertices.astype("<f4").tobytes())


def _pc2_header(vertex_count: int, frame_count: int) -> bytes:
    version = 1
    first_frame = 0
    frames_per_sample = 1
    return struct.pack("<12s2i2fi", b"POINTCACHE2", version, vertex_count, first_frame, frames_per_sample, frame_count)


def _cache_path(folder: Path, index: int) -> Path:
    return folder / f"{index}.pc2"


def _export(progress: Progress, folder: str, names: list[str], frame_count: int, rate: float, out: str) -> None:
    """Load the named meshes, play their point caches, and export them. This runs in the second Blender."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    set_frame_rate(scene, rate)
    libraries: Any = bpy.data.libraries
    with libraries.load(str(Path(folder, MESHES_FILE))) as (_, loaded):
        loaded.objects = names
    for index, obj in enumerate(loaded.objects):
        scene.collection.objects.link(obj)
        modifier = obj.modifiers.new("Recorded", "MESH_CACHE")
        modifier.cache_format = "PC2"
        modifier.interpolation = "NONE"
        modifier.filepath = str(_cache_path(Path(folder), index))
    scene.frame_start = 0
    scene.frame_end = frame_count - 1
    with watching_frames(scene, begin_stage(progress, f"Writing {Path(out).name}")):
        bpy.ops.wm.alembic_export(filepath=out, start=0, end=frame_count - 1, face_sets=True, as_background_job=False)


JOBS: dict[str, Callable[..., Any]] = {"export": _export}
