"""Where a clip is read from: a file, or an armature in the scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import bpy

from ...solver.capture.registry import is_clip
from ...solver.errors import FleshoutError
from ..clips.abstract_source import ClipSource
from ..clips.clip_files import open_clip
from ..clips.clip_sources import source_of_rig
from .clip_takes import FROM_ARMATURE, armature_name, has_named_actions, settings_of


@dataclass(frozen=True)
class ClipOrigin:
    """It holds no Blender data, so it outlasts a job and an undo."""

    name: str  # what messages call it
    path: Path | None = None
    armature: int | None = None  # its `session_uid`, if there is no path
    actions: tuple[str, ...] = ()  # a file's, as the user named them; none if it has only one

    @staticmethod
    def of_file(path: Path, *actions: str) -> "ClipOrigin":
        return ClipOrigin(path.name, path, actions=actions)

    @staticmethod
    def of_armature(armature: bpy.types.Object) -> "ClipOrigin":
        return ClipOrigin(armature.name, armature=armature.session_uid)

    @staticmethod
    def of_take(scene: bpy.types.Scene, root: bpy.types.Object) -> "ClipOrigin":
        """Return what a clip's take was read from. Refuse if that has gone."""
        settings = settings_of(root)
        if root.get(FROM_ARMATURE):
            if not (settings.armature and settings.armature.name in scene.objects):
                cause = f"{root.name} was read from the armature {armature_name(root)}, which has left the scene"
                raise FleshoutError(f"{cause}; choose another as the Armature under Clip.")
            return ClipOrigin.of_armature(settings.armature)
        path = Path(settings.file)
        if path.suffix and not path.is_file():
            raise FleshoutError(f"{root.name} was read from {path}, which has gone; choose it as the File under Clip.")
        if not is_clip(path):
            raise FleshoutError(f"{root.name} does not know its clip; choose that as the File under Clip.")
        return ClipOrigin.of_file(path, settings.action if has_named_actions(path) else "")

    def find_armature(self, scene: bpy.types.Scene) -> bpy.types.Object | None:
        """Return None for a file."""
        if self.path:
            return None
        for obj in scene.objects:
            if obj.session_uid == self.armature:
                return obj
        raise FleshoutError(f"{self.name} has left the scene; bring it back, and try again.")

    @contextmanager
    def opened(self, context: bpy.types.Context) -> Iterator[ClipSource]:
        if self.path:
            with open_clip(context, self.path) as source:
                yield source
        else:
            yield source_of_rig(context, self.find_armature(context.scene))
