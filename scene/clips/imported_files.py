"""What a file that was imported into a scene of its own tells about its skeletons."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from .clip_skeletons import ClipSkeleton
from .clip_sources import Stand
from .keyed_actions import KeyedAction


class ImportedFile(ABC):
    """Making one imports the file into the context's scene. It raises RuntimeError or OSError if Blender cannot."""

    @abstractmethod
    def stand_of(self, skeleton: ClipSkeleton) -> Stand:
        """Return the scene, with the rate and the unit that the file gives this skeleton."""

    @abstractmethod
    def actions_of(self, skeleton: ClipSkeleton) -> dict[str, KeyedAction]:
        """Return the animations that move it, by the names that the file gives them."""

    def warnings_of(self, skeleton: ClipSkeleton) -> list[str]:
        """Return why it may move otherwise than where the file was made."""
        return []


@contextmanager
def playing_nothing(scene: bpy.types.Scene) -> Iterator[None]:
    """Take away each action that an importer assigns, before Blender evaluates it.

    It would overwrite the file's own values, which are the pose of whatever another action does not key.
    """

    def stop(*_: Any) -> None:
        for obj in scene.objects:
            if obj.animation_data and obj.animation_data.action:
                obj.animation_data.action = None

    bpy.app.handlers.depsgraph_update_pre.append(stop)
    try:
        yield
        stop()
    finally:
        bpy.app.handlers.depsgraph_update_pre.remove(stop)
