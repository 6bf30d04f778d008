"""The animations of a glTF or a VRM."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from ...solver.retarget.secondary.vrm_files import gltf_document
from ..blender.animation import Curves
from ..blender.timing import set_frame_rate
from .clip_limits import check_bone_count, check_frame_count
from .clip_skeletons import ClipSkeleton
from .clip_sources import Stand
from .imported_files import ImportedFile, playing_nothing
from .keyed_actions import KeyedAction, curves_of_strips, moving_actions

TIMELINE = 30  # frames a second. The file has only seconds, so any whole rate would do.


class ImportedGltf(ImportedFile):
    def __init__(self, context: bpy.types.Context, path: Path, with_looks: bool) -> None:
        _check_size(path)
        self._scene = context.scene
        set_frame_rate(self._scene, TIMELINE)
        importers: Any = bpy.ops.import_scene
        with playing_nothing(self._scene):
            importers.gltf(filepath=str(path), disable_bone_shape=True, import_pack_images=with_looks)

    def stand_of(self, skeleton: ClipSkeleton) -> Stand:
        return Stand(self._scene, TIMELINE, None, is_imported=True)

    def actions_of(self, skeleton: ClipSkeleton) -> dict[str, KeyedAction]:
        """The importer stashes each animation on an NLA track of its name, on every object that it moves."""
        found: dict[str, dict[Any, Curves]] = {}
        for obj in dict.fromkeys([skeleton.main, *skeleton.carriers]):
            for track in reversed(obj.animation_data.nla_tracks if obj.animation_data else ()):
                for curves in curves_of_strips(track.strips):
                    found.setdefault(track.name, {})[obj] = curves
        return moving_actions(found)


def _check_size(path: Path) -> None:
    """Refuse too many bones or keys by what the file says of itself. The importer words what is wrong with that."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, struct.error):
        document = gltf_document(path)
        bones = max((len(skin["joints"]) for skin in document.get("skins", ())), default=1)
        check_bone_count(path.name, bones)
        for animation in document.get("animations", ()):
            keys = max(document["accessors"][sampler["input"]]["count"] for sampler in animation["samplers"])
            check_frame_count(path.name, bones or 1, keys)
