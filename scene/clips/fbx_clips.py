"""The takes of a binary FBX."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy

from ...solver.errors import FleshoutError
from ..blender.animation import Curves
from ..blender.datablocks import all_datablocks, without_number
from ..blender.timing import frame_rate
from .clip_limits import check_bone_count, check_frame_count
from .clip_skeletons import ClipSkeleton
from .clip_sources import Stand
from .imported_files import ImportedFile, playing_nothing
from .keyed_actions import KeyedAction, moving_actions

MAGIC = b"Kaydara FBX Binary  \0\x1a\0"  # which the version follows
OLDEST_VERSION = 7100  # FBX 2011
TAKE = b"\0\x01AnimStack"  # follows a take's name, which follows a length that ends in a zero
BONE = b"\0\x01ModelS\x08\0\0\0LimbNode"
KEY_COUNT = re.compile(rb"\x07KeyTimel(.{4})", re.DOTALL)
KEPT_NAME = 55  # characters of an action's name that the importer surely leaves as they are
LATEST_START = 100_000  # frames; later keys lose precision, and Blender's timeline ends at about a million


class ImportedFbx(ImportedFile):
    def __init__(self, context: bpy.types.Context, path: Path, with_looks: bool) -> None:
        self._name = path.name
        self._scene = context.scene
        self._takes = _takes_of(path)
        before = all_datablocks()
        self._actions = _import(context, path, with_looks, first_frame=1)
        start = min((action.frame_range[0] for action in self._actions), default=0)
        if start > LATEST_START:  # capture software stamps its keys with the time of day
            bpy.data.batch_remove(all_datablocks() - before)
            self._actions = _import(context, path, with_looks, first_frame=2 - round(start))
        for obj in self._scene.objects:
            if obj.type == "ARMATURE":
                _disconnect_bones(context, obj)

    def stand_of(self, skeleton: ClipSkeleton) -> Stand:
        """The importer places keys by a whole number of frames a second, also where it sets a rate of 29.97."""
        return Stand(self._scene, self._scene.render.fps, frame_rate(self._scene), is_imported=True)

    def actions_of(self, skeleton: ClipSkeleton) -> dict[str, KeyedAction]:
        """The importer makes an action Object|Take|Layer for each object and layer. A take's first layer is played."""
        found: dict[str, dict[Any, Curves]] = {take: {} for take in self._takes}
        for obj in dict.fromkeys([skeleton.main, *skeleton.carriers]):
            for action in self._actions_on(obj):
                open_takes = [take for take in self._takes if obj not in found[take]]
                if (take := _take_of(action.name.removeprefix(f"{obj.name}|"), obj.name, open_takes)) is not None:
                    found[take][obj] = Curves(action)
        takes = moving_actions(found)
        short_names = {take: take.rpartition("|")[2] for take in takes}  # Blender exports a take as Object|Action
        counts = Counter(short_names.values())
        return {short if short and counts[short] == 1 else take: takes[take] for take, short in short_names.items()}

    def warnings_of(self, skeleton: ClipSkeleton) -> list[str]:
        if len(self._actions_on(skeleton.main)) <= len(self._takes):
            return []
        return [f"{self._name} has animation layers, of which only the first is played; merge them, and export again."]

    def _actions_on(self, obj: Any) -> list[Any]:
        return [action for action in self._actions if action.name.startswith(f"{obj.name}|"[:KEPT_NAME])]


def _takes_of(path: Path) -> list[str]:
    """Return the names of the file's takes. Refuse one that Blender does not read, or that is too large."""
    content = path.read_bytes()
    if not content.startswith(MAGIC):
        is_text = b"FBXHeaderExtension" in content[:4096]
        cause = "is an ASCII FBX, which Blender's importer does not read" if is_text else "is not an FBX file"
        raise FleshoutError(f"{path.name} {cause}; export it again as a binary FBX.")
    version = int.from_bytes(content[len(MAGIC) : len(MAGIC) + 4], "little")
    if version < OLDEST_VERSION:
        cause = f"is an FBX of version {version / 1000:.1f}, which is too old for Blender"
        raise FleshoutError(f"{path.name} {cause}; export it again as FBX 2011 or later.")

    bones = content.count(BONE)
    check_bone_count(path.name, bones)
    keys = max((int.from_bytes(count, "little") for count in KEY_COUNT.findall(content)), default=0)
    check_frame_count(path.name, bones or 1, keys)
    ends = [match.start() for match in re.finditer(TAKE, content)]
    names = [content[content.rfind(b"\0", 0, end) + 1 : end].decode("utf-8", "replace") for end in ends]
    return list(dict.fromkeys(names))


def _import(context: bpy.types.Context, path: Path, with_looks: bool, first_frame: int) -> list[Any]:
    """Import the file with its time zero on that frame. Return its actions, in the order of its takes and layers."""
    before = set(bpy.data.actions)
    importers: Any = bpy.ops.import_scene
    with playing_nothing(context.scene):
        importers.fbx(
            filepath=str(path),
            anim_offset=first_frame,
            use_image_search=with_looks,
            use_custom_normals=with_looks,
            use_custom_props=with_looks,
        )
    return sorted(set(bpy.data.actions) - before, key=lambda action: action.session_uid)


def _take_of(name: str, owner: str, takes: Sequence[str]) -> str | None:
    """Return the take that an action's name without its owner's stands for. Blender may number or shorten a name."""
    for spelling in (name, without_number(name)):
        if whole := [take for take in takes if f"{spelling}|".startswith(f"{take}|")]:
            return max(whole, key=len)
    kept = without_number(name)[: max(KEPT_NAME - len(owner) - 1, 0)]
    return next((take for take in takes if take.startswith(kept)), None)


def _disconnect_bones(context: bpy.types.Context, rig: Any) -> None:
    """Let every bone be moved. The importer connects any that starts at its parent's tail, as hips over a root do."""
    if not any(bone.use_connect for bone in rig.data.bones):
        return
    rig.hide_viewport = False
    context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.use_connect = False
    bpy.ops.object.mode_set(mode="OBJECT")
