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
from ...solver.runtime.worker import Job
from ...solver.storage.drafts import scratch, writing
from ..blender.playback import play
from ..blender.second_blender import SecondBlender
from ..blender.timing import frame_rate, set_frame_rate
from ..body.heat_map import HEAT
from .mirror import Mirror, count_changed

MESHES = "meshes.blend"


class _Exporter(SecondBlender):
    jobs = "fleshout.scene.export.alembic"


def write_alembic(context: Any, stage: Any, meshes: Mapping[str, Any], frames: Array, path: Path) -> None:
    """Write the meshes, under the names given, as they play at the (F,) scene frames. `stage` is an empty scene."""
    mirror = Mirror(context, stage, frames)
    copies = [mirror.add_copy(obj, name) for name, obj in meshes.items()]
    for copy in copies:
        copy.shape_key_clear()
        colours = copy.data.color_attributes
        if HEAT in colours:
            colours.remove(colours[HEAT])
    with scratch() as folder, closing(_Exporter()) as exporter:
        with writing(folder):
            _record(mirror, list(meshes.values()), copies, frames, folder)
            bpy.data.libraries.write(str(folder / MESHES), set(copies), path_remap="ABSOLUTE")
        check_complete(folder / MESHES, path.name)
        timing = {"count": len(frames), "rate": frame_rate(stage)}
        files = {"folder": folder, "names": [copy.name for copy in copies], "out": path.absolute()}
        try:
            exporter.run(Job("export", path.name, files | timing))
        except WorkerError:
            if path.exists():  # it got as far as writing
                check_complete(path)
            raise
    check_complete(path)


def _record(mirror: Mirror, meshes: Sequence[Any], copies: Sequence[Any], frames: Array, folder: Path) -> None:
    """Write each mesh's vertices in the PC2 format, which the Mesh Cache modifier reads."""
    with ExitStack() as stack:
        caches = [stack.enter_context(_cache(folder, number).open("wb")) for number in range(len(meshes))]
        for cache, copy in zip(caches, copies):
            # The fields are a version, the count of points, the first frame, frames a sample and the count of samples.
            cache.write(struct.pack("<12s2i2fi", b"POINTCACHE2", 1, len(copy.data.vertices), 0, 1, len(frames)))
        others = [obj for obj in mirror.source.objects if obj.type == "MESH" and obj not in meshes]
        for _ in stack.enter_context(closing(play(mirror.source, frames, meshes, others))):
            for cache, obj, copy in zip(caches, meshes, copies):
                vertices = mirror.vertices(obj)
                if len(vertices) != len(copy.data.vertices):
                    raise count_changed(copy.name)
                cache.write(vertices.astype("<f4").tobytes())


def _cache(folder: Path, number: int) -> Path:
    return folder / f"{number}.pc2"


def _export(
    progress: Callable[[str, float], None], folder: str, names: list[str], count: int, rate: float, out: str
) -> None:
    """This runs in the second Blender."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    set_frame_rate(scene, rate)
    libraries: Any = bpy.data.libraries
    with libraries.load(str(Path(folder, MESHES))) as (_, loaded):
        loaded.objects = names
    for number, obj in enumerate(loaded.objects):
        scene.collection.objects.link(obj)
        modifier = obj.modifiers.new("Recorded", "MESH_CACHE")
        modifier.cache_format = "PC2"
        modifier.interpolation = "NONE"
        modifier.filepath = str(_cache(Path(folder), number))
    bpy.ops.wm.alembic_export(filepath=out, start=0, end=count - 1, face_sets=True, as_background_job=False)


JOBS: dict[str, Callable[..., Any]] = {"export": _export}
