"""Keep meshes in a second scene that show, at that scene's own frame rate, exactly what the first scene's do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.geometry.filters import resampled
from ..blender.bulk import mesh_vertices
from ..blender.playback import enabled, go_to, other_meshes
from ..blender.subframes import every_sample
from .cast import matrix_in_metres

VertexSource = Callable[[], Array]  # gives (V, 3) vertices for the source scene's present frame


class LiveCopies:
    """Meshes in a target scene that follow the context's scene, the source.

    The target's frames, from its first, show the source's (F,) `frames`. Each copy moves by a shape key, so that
    generated texture coordinates, which come from the basis, stay on the skin.
    """

    def __init__(self, context: bpy.types.Context, target: Any, frames: Array) -> None:
        self.source = context.scene
        self._source_layer = context.view_layer
        self._target = target
        self._frames = frames
        self._live_keys: list[tuple[Any, VertexSource]] = []
        self._needed: list[Any] = []  # the source's objects that the copies follow
        self._changed_mesh: str | None = None  # the name of a copy whose original changed its count of vertices
        target.frame_end = target.frame_start + len(frames) - 1

    def source_vertices(self, obj: Any) -> Array:
        """Return the (V, 3) vertices that an object of the source shows, in the world in metres."""
        mesh = obj.evaluated_get(self._source_layer.depsgraph).data
        return mesh_vertices(mesh, matrix_in_metres(self.source, obj))

    def add_copy(self, obj: Any, name: str, place: Callable[[Array], Array] = lambda vertices: vertices) -> Any:
        """Add and return a copy of an object of the source. `place` takes its (V, 3) metres to the target's world."""
        with enabled(self.source, [obj]):
            self._source_layer.update()
            depsgraph = self._source_layer.depsgraph
            mesh = bpy.data.meshes.new_from_object(
                obj.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
            )
            if obj.matrix_world.is_negative:  # a reflection turns the faces inside out
                mesh.flip_normals()
            return self.add(mesh, name, lambda: place(self.source_vertices(obj)), [obj])

    def add(self, mesh: Any, name: str, vertices: VertexSource, needed: Sequence[Any]) -> Any:
        """Add and return an object whose mesh follows `vertices`, which reads the source's `needed` objects."""
        obj = bpy.data.objects.new(name, mesh)
        mesh.name = name
        mesh.vertices.foreach_set("co", vertices().astype(np.float32).ravel())
        self._target.collection.objects.link(obj)
        obj.shape_key_add(name="Basis", from_mix=False)
        key = obj.shape_key_add(name="Now", from_mix=False)
        key.value = 1
        self._live_keys.append((key, vertices))
        self._needed += needed
        return obj

    @contextmanager
    def following(self, on_frame: Callable[[int], None] = lambda index: None) -> Iterator[None]:
        """For the block, update the copies whenever the target's frame changes, and pass its index to `on_frame`."""

        def follow(scene: Any, *_: object) -> None:
            if scene == self._target:  # the source's own frame changes call this too
                index = scene.frame_current + scene.frame_subframe - scene.frame_start
                self._show(index)
                on_frame(int(index))

        with (
            enabled(self.source, self._needed, other_meshes(self.source, self._needed)),
            every_sample(self.source, self._needed, self._frames),
        ):
            bpy.app.handlers.frame_change_pre.append(follow)
            try:
                yield
            finally:
                bpy.app.handlers.frame_change_pre.remove(follow)
        if self._changed_mesh:  # raised only here, because Blender swallows a handler's exceptions
            raise vertex_count_error(self._changed_mesh)

    def _show(self, index: float) -> None:
        """Move the source and the copies to an index into the frames, which is fractional for motion blur."""
        source_frame = resampled(self._frames, np.array([index]))[0]
        go_to(self.source, float(source_frame))
        for key, read_vertices in self._live_keys:
            mesh = key.id_data.user
            vertices = read_vertices()
            if len(vertices) == len(key.data):
                key.data.foreach_set("co", vertices.astype(np.float32).ravel())
                mesh.update()
            else:
                self._changed_mesh = mesh.name


def vertex_count_error(name: str) -> FleshoutError:
    return FleshoutError(f"{name} changes its count of vertices as it plays; turn that modifier off.")
