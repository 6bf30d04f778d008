"""The actions of a .blend, and what its rigs play. None of its code is run."""

from pathlib import Path
from typing import Any

import bpy

from ...solver.errors import FleshoutError
from ..blender.datablocks import all_datablocks
from ..blender.file_import import disable_scripts, is_visible
from .clip_skeletons import ClipSkeleton, drivers_of
from .clip_sources import Stand
from .imported_files import ImportedFile
from .keyed_actions import KeyedAction, blender_actions


class ImportedBlend(ImportedFile):
    def __init__(self, context: bpy.types.Context, path: Path) -> None:
        """Append all scenes and actions. Nothing is evaluated before the drivers that need Python are muted."""
        open_file = Path(bpy.data.filepath)
        if open_file.is_file() and open_file.samefile(path):
            raise FleshoutError(f"{path.name} is the file that is open; pick its armature in the scene.")
        self._name = path.name
        self._scene = context.scene
        before = all_datablocks()
        libraries: Any = bpy.data.libraries
        with libraries.load(str(path)) as (stored, loaded):
            names = sorted(stored.actions, key=str.casefold)  # as Blender lists them
            loaded.actions = list(names)
            loaded.scenes = stored.scenes
            loaded.objects = [] if stored.scenes else stored.objects
        added = all_datablocks() - before
        self._muted = disable_scripts(added)
        self._missing = [block.library for block in added if block.is_missing and block.library]

        linked = {block: block.name for block in added if isinstance(block, bpy.types.Action) and block.library}
        self._action_names = {action: name for action, name in zip(loaded.actions, names) if action} | linked
        self._homes = dict.fromkeys(loaded.objects, self._scene)  # the first scene that each object is in
        for home in loaded.scenes:
            shown = [obj for obj in home.objects if obj.type != "MESH" or is_visible(obj, home)]
            self._homes = dict.fromkeys(shown, home) | self._homes
        for obj in self._homes:
            self._scene.collection.objects.link(obj)
        if self._missing and not any(obj.type == "ARMATURE" and obj.data.bones for obj in self._homes):
            raise FleshoutError(self._missing_library())

    def stand_of(self, skeleton: ClipSkeleton) -> Stand:
        home = self._homes[skeleton.main]
        self._scene.frame_start = home.frame_start
        self._scene.frame_end = home.frame_end
        return Stand.of(self._scene, home)

    def actions_of(self, skeleton: ClipSkeleton) -> dict[str, KeyedAction]:
        return blender_actions(skeleton, self._action_names)

    def warnings_of(self, skeleton: ClipSkeleton) -> list[str]:
        warnings = [self._missing_library()] if self._missing else []
        if any(curve in self._muted for obj in skeleton.movers for curve in drivers_of(obj)):
            cause = "has drivers that need Python, which were not run, so its motion may differ"
            warnings.append(f"{self._name} {cause}; bake its action, or open the file and pick its armature.")
        return warnings

    def _missing_library(self) -> str:
        library = bpy.path.basename(self._missing[0].filepath)
        return f"{self._name} links data from {library} that cannot be found; put that file back where it was."
