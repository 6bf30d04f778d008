"""Bring a file of meshes into the scene, in a collection of its own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy

from ...solver.errors import FleshoutError
from .datablocks import all_datablocks, restore_later
from .failures import cause_of


def import_objects(context: bpy.types.Context, path: Path, purpose: str) -> bpy.types.Collection:
    """Return a new collection with the file's objects. A failed import leaves nothing behind.

    `purpose` is what messages call the file, such as "a character".
    """
    scene = context.scene
    before = all_datablocks()
    collection = bpy.data.collections.new(path.stem)
    scene.collection.children.link(collection)
    with _importing_into(context, collection):
        try:
            if not path.stat().st_size:
                raise RuntimeError("it is empty")
            _load(path, collection)
            for obj in set(scene.collection.objects) - before:  # Blender 4.3's glTF importer puts them here
                collection.objects.link(obj)
                scene.collection.objects.unlink(obj)
            context.view_layer.update()
            if not any(obj.type in ("MESH", "ARMATURE") for obj in collection.all_objects):
                raise RuntimeError("it holds no mesh")
        except (RuntimeError, OSError) as error:
            bpy.data.batch_remove(all_datablocks() - before)
            cause = cause_of(error)
            raise FleshoutError(f"{path} cannot be read as {purpose} ({cause}); export it again.") from error
    return collection


@contextmanager
def _importing_into(context: bpy.types.Context, collection: bpy.types.Collection) -> Iterator[None]:
    """Make the collection the active one, which importers fill. Keep the scene's timing, which FBX's overwrites."""
    layer = context.view_layer
    with ExitStack() as stack:
        restore_later(stack, context.scene.render, "fps", "fps_base")
        restore_later(stack, context.scene, "frame_start", "frame_end")
        restore_later(stack, layer, "active_layer_collection")
        layer.active_layer_collection = layer.layer_collection.children[collection.name]
        yield


def _load(path: Path, collection: bpy.types.Collection) -> None:
    importers: Any = bpy.ops.import_scene
    match path.suffix.lower():
        case ".blend":
            _append(path, collection)
        case ".obj":
            bpy.ops.wm.obj_import(filepath=str(path))
        case ".ply":
            bpy.ops.wm.ply_import(filepath=str(path))
        case ".stl":
            bpy.ops.wm.stl_import(filepath=str(path))
        case ".fbx":
            importers.fbx(filepath=str(path))
        case _:
            importers.gltf(filepath=str(path), disable_bone_shape=True)


def _append(path: Path, collection: bpy.types.Collection) -> None:
    """Append what a .blend's first scene shows, apart from lights and cameras, and all of the file's actions."""
    before = all_datablocks()
    libraries: Any = bpy.data.libraries
    with libraries.load(str(path)) as (stored, loaded):
        loaded.scenes = stored.scenes[:1]
        loaded.actions = stored.actions
        loaded.objects = [] if stored.scenes else stored.objects
    disable_scripts(all_datablocks() - before)
    for action in loaded.actions:
        action.use_fake_user = True  # or else Blender would not save those that nothing plays

    objects = list(loaded.objects)
    for scene in loaded.scenes:
        shown = [obj for obj in scene.objects if obj.type == "ARMATURE" or is_visible(obj, scene)]
        parents = [obj.parent for obj in shown if obj.parent]
        objects += shown + parents
        bpy.data.scenes.remove(scene)
    for obj in dict.fromkeys(objects):
        if obj.type not in ("LIGHT", "CAMERA"):
            collection.objects.link(obj)


def disable_scripts(blocks: set[Any]) -> list[bpy.types.FCurve]:
    """Mute the drivers that need Python and return them. Keep scripts from running when the scene is next opened."""
    muted = []
    embedded_trees = [block.node_tree for block in blocks if getattr(block, "node_tree", None)]
    for block in (*blocks, *embedded_trees):
        if isinstance(block, bpy.types.Text):
            block.use_module = False
        animation_data = getattr(block, "animation_data", None)
        if animation_data is None:
            continue
        for curve in animation_data.drivers:
            if curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression and not curve.mute:
                curve.mute = True
                muted.append(curve)
    return muted


def is_visible(obj: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    layer = scene.view_layers[0]
    layer.update()  # an appended scene has never been evaluated
    return obj.visible_get(view_layer=layer)
