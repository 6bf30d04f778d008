"""Bring an FBX, a glTF or a .blend into the context's scene, which is empty, and say how to find its actions."""

import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ...solver.errors import FleshoutError
from ..blender.datablocks import all_datablocks
from ..blender.file_import import disable_scripts, is_visible
from ..blender.timing import frame_rate, set_frame_rate
from .clip_limits import check_bone_count
from .clip_skeletons import ClipSkeleton
from .clip_sources import Stand
from .keyed_actions import KeyedAction, blender_actions, fbx_actions, gltf_actions

FBX_MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
OLDEST_FBX = 7100  # the version of FBX 2011
GLTF_TIMELINE = 30  # frames a second. The file has only seconds, so any rate would do.


@dataclass(frozen=True, eq=False)
class ImportedFile:
    stand_of: Callable[[ClipSkeleton], Stand]
    actions_of: Callable[[ClipSkeleton], dict[str, KeyedAction]]
    muted_drivers: tuple[Any, ...] = ()


def import_clip(context: bpy.types.Context, path: Path) -> ImportedFile:
    """Raise RuntimeError or OSError for a file that Blender cannot read."""
    importer = {".fbx": _import_fbx, ".blend": _append_blend}.get(path.suffix.lower(), _import_gltf)
    return importer(context, path)


def _import_gltf(context: bpy.types.Context, path: Path) -> ImportedFile:
    scene = context.scene
    set_frame_rate(scene, GLTF_TIMELINE)
    importers: Any = bpy.ops.import_scene
    with _playing_nothing(scene):
        importers.gltf(filepath=str(path), disable_bone_shape=True, import_pack_images=False)
    return ImportedFile(lambda _: Stand(scene, GLTF_TIMELINE, None, is_imported=True), gltf_actions)


def _import_fbx(context: bpy.types.Context, path: Path) -> ImportedFile:
    scene = context.scene
    takes = _fbx_takes(path)
    before = set(bpy.data.actions)
    importers: Any = bpy.ops.import_scene
    with _playing_nothing(scene):
        importers.fbx(filepath=str(path), use_image_search=False, use_custom_normals=False, use_custom_props=False)
    for obj in scene.objects:
        if obj.type == "ARMATURE":
            _disconnect_bones(context, obj)
    # The importer places keys by the whole number of frames a second, also where it sets a rate of 29.97.
    stand = Stand(scene, scene.render.fps, frame_rate(scene), is_imported=True)
    return ImportedFile(lambda _: stand, partial(fbx_actions, actions=set(bpy.data.actions) - before, takes=takes))


def _fbx_takes(path: Path) -> list[str]:
    """Return the names of an FBX's takes. Refuse a file that Blender does not read, or that has too many bones."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[: len(FBX_MAGIC)] != FBX_MAGIC:
            is_text = content.find(b"FBXHeaderExtension", 0, 4096) >= 0
            cause = "is an ASCII FBX, which Blender does not read" if is_text else "is not an FBX file"
            raise FleshoutError(f"{path.name} {cause}; export it again as a binary FBX.")
        version = int.from_bytes(content[len(FBX_MAGIC) : len(FBX_MAGIC) + 4], "little")
        if version < OLDEST_FBX:
            cause = f"is an FBX of version {version / 1000:.1f}, which is too old for Blender"
            raise FleshoutError(f"{path.name} {cause}; export it again as FBX 2011 or later.")
        check_bone_count(path.name, len(re.findall(rb"\x00\x01ModelS\x08\x00\x00\x00LimbNode", content)))
        # A name is stored after its length, of which the last two bytes are zero, and before its class.
        ends = [match.start() for match in re.finditer(rb"\x00\x01AnimStack", content)]
        names = [content[content.rfind(b"\0", 0, end) + 1 : end] for end in ends]
    return list(dict.fromkeys(name.decode("utf-8", "replace") for name in names))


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


@contextmanager
def _playing_nothing(scene: bpy.types.Scene) -> Iterator[None]:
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


def _append_blend(context: bpy.types.Context, path: Path) -> ImportedFile:
    """Append all scenes and actions. Nothing is evaluated before the drivers that need Python are muted."""
    if bpy.data.filepath and Path(bpy.data.filepath).exists() and path.samefile(bpy.data.filepath):
        raise FleshoutError(f"{path.name} is the file that is open; pick its armature in the scene.")
    scene = context.scene
    before = all_datablocks()
    libraries: Any = bpy.data.libraries
    with libraries.load(str(path)) as (stored, loaded):
        action_names = sorted(stored.actions, key=str.casefold)  # as Blender lists them
        loaded.actions = list(action_names)
        loaded.scenes = stored.scenes
        loaded.objects = [] if stored.scenes else stored.objects
    added = all_datablocks() - before
    muted = disable_scripts(added)

    homes = dict.fromkeys(loaded.objects, scene)
    for home in loaded.scenes:
        homes = {obj: home for obj in home.objects if obj.type != "MESH" or is_visible(obj, home)} | homes
    for obj in homes:
        scene.collection.objects.link(obj)
    linked = {block: block.name for block in added if isinstance(block, bpy.types.Action) and block.library}
    names = {action: name for action, name in zip(loaded.actions, action_names) if action} | linked

    def stand_of(skeleton: ClipSkeleton) -> Stand:
        home = homes[skeleton.main]
        scene.frame_start = home.frame_start
        scene.frame_end = home.frame_end
        return Stand.of(scene, home)

    return ImportedFile(stand_of, partial(blender_actions, names=names), tuple(muted))
