"""Meshes in a second scene that show, at its own frame rate, exactly what the first scene's do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError
from ...solver.geometry.filters import resampled
from ..blender.playback import enabled, go_to
from .cast import in_metres, mesh_vertices

Shown = Callable[[], Array]  # (V, 3) for the first scene's present frame


class Mirror:
    """`frames` (F,) of the source are the target's from its first. Shape keys move them, so textures stay put."""

    def __init__(self, context: bpy.types.Context, target: Any, frames: Array) -> None:
        self.source, self._layer, self._target, self._frames = context.scene, context.view_layer, target, frames
        self._keys, self._needed = list[tuple[Any, Shown]](), list[Any]()
        self._fault: str | None = None
        target.frame_end = target.frame_start + len(frames) - 1

    def vertices(self, obj: Any) -> Array:
        """(V, 3) metres."""
        return mesh_vertices(obj.evaluated_get(self._layer.depsgraph).data, in_metres(self.source, obj))

    def add_copy(self, obj: Any, name: str, place: Callable[[Array], Array] = lambda vertices: vertices) -> Any:
        with enabled(self.source, [obj]):
            self._layer.update()
            graph = self._layer.depsgraph
            mesh = bpy.data.meshes.new_from_object(
                obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph
            )
            if obj.matrix_world.is_negative:
                mesh.flip_normals()
            return self.add(mesh, name, lambda: place(self.vertices(obj)), [obj])

    def add(self, mesh: Any, name: str, shown: Shown, needed: Sequence[Any]) -> Any:
        obj = bpy.data.objects.new(name, mesh)
        mesh.name = name
        mesh.vertices.foreach_set("co", shown().astype(np.float32).ravel())
        self._target.collection.objects.link(obj)
        key = [obj.shape_key_add(name=name, from_mix=False) for name in ("Basis", "Now")][1]
        key.value = 1
        self._keys.append((key, shown))
        self._needed += needed
        return obj

    @contextmanager
    def following(self, moved: Callable[[int], None] = lambda index: None) -> Iterator[None]:
        def follow(scene: Any, *_: object) -> None:
            if scene == self._target:
                index = scene.frame_current + scene.frame_subframe - scene.frame_start
                go_to(self.source, float(resampled(self._frames, np.array([index]))[0]))
                for key, shown in self._keys:
                    if len(vertices := shown()) == len(key.data):
                        key.data.foreach_set("co", vertices.astype(np.float32).ravel())
                        key.id_data.user.update()
                    else:
                        self._fault = key.id_data.user.name
                moved(int(index))

        others = [obj for obj in self.source.objects if obj.type == "MESH" and obj not in self._needed]
        with enabled(self.source, self._needed, others):
            bpy.app.handlers.frame_change_pre.append(follow)
            try:
                yield
            finally:
                bpy.app.handlers.frame_change_pre.remove(follow)
        if self._fault:
            raise count_changed(self._fault)


def count_changed(name: str) -> FleshoutError:
    return FleshoutError(f"{name} changes its count of vertices as it plays; turn that modifier off.")
