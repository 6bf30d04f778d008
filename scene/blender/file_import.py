"""Bring a file of meshes into the scene, in a collection of its own."""

from pathlib import Path
from typing import Any, cast

import bpy

from ...solver.errors import FleshoutError
from .failures import cause_of


def import_objects(context: bpy.types.Context, path: Path, purpose: str) -> bpy.types.Collection:
    """`purpose` is what messages call it. A failed import leaves nothing behind."""
    scene, layer, before = context.scene, context.view_layer, set(bpy.data.user_map())
    collection, active = bpy.data.collections.new(path.stem), layer.active_layer_collection
    timing = scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end
    scene.collection.children.link(collection)
    layer.active_layer_collection = layer.layer_collection.children[collection.name]
    try:
        if not path.stat().st_size:
            raise RuntimeError("it is empty")
        _load(path, collection)
        for obj in set(scene.collection.objects) - before:  # where Blender 4.3 puts a glTF's
            collection.objects.link(obj)
            scene.collection.objects.unlink(obj)
        layer.update()
        if not any(obj.type in ("MESH", "ARMATURE") for obj in collection.all_objects):
            raise RuntimeError("it holds no mesh")
    except (RuntimeError, OSError) as error:
        bpy.data.batch_remove(set(bpy.data.user_map()) - before)
        cause = cause_of(error)
        raise FleshoutError(f"{path} cannot be read as {purpose} ({cause}); export it again.") from error
    finally:
        layer.active_layer_collection = active
        scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = timing  # FBX brings its own
    return collection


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
    """What its first scene shows, with all of the file's actions, but without lights and cameras."""
    libraries, before = cast(Any, bpy.data.libraries), set(bpy.data.user_map())
    with libraries.load(str(path)) as (stored, loaded):
        loaded.scenes, loaded.actions = stored.scenes[:1], stored.actions
        loaded.objects = [] if stored.scenes else stored.objects
    _disarm(set(bpy.data.user_map()) - before)
    for action in loaded.actions:
        action.use_fake_user = True
    for scene in loaded.scenes:
        shown = [obj for obj in scene.objects if obj.type == "ARMATURE" or _shows(obj, scene)]
        loaded.objects.extend(shown + [obj.parent for obj in shown if obj.parent])
        bpy.data.scenes.remove(scene)
    for obj in dict.fromkeys(loaded.objects):
        if obj.type not in ("LIGHT", "CAMERA"):
            collection.objects.link(obj)


def _disarm(blocks: set[Any]) -> None:
    """Mute the drivers that need Python, and keep scripts from running when the scene is next opened."""
    for block in (*blocks, *filter(None, (getattr(each, "node_tree", None) for each in blocks))):
        if isinstance(block, bpy.types.Text):
            block.use_module = False
        for curve in getattr(getattr(block, "animation_data", None), "drivers", ()):
            curve.mute |= curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression


def _shows(obj: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    scene.view_layers[0].update()
    return obj.visible_get(view_layer=scene.view_layers[0])
