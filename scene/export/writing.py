"""Write takes to FBX, glTF, USD, Alembic or BVH."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import addon_utils
import bpy

from ...solver.errors import FleshoutError
from ...solver.export.bvh import write_bvh
from ...solver.export.choices import GAME_FORMATS, USD_FORMATS, Delivery
from ...solver.export.clips import Figure, centred, with_root, with_unit_keys
from ...solver.export.completeness import check_complete, check_textures
from ...solver.export.gltf import write_gltf
from ...solver.export.usdz import write_usdz
from ...solver.storage.drafts import TEXTURES, scratch, writing
from ..blender.failures import blender_writing
from ..blender.timing import frame_rate, set_frame_rate
from ..take.inputs import files_in_use
from .actor_reading import Reader
from .alembic import write_alembic
from .cast import cast_of, frames_of, leaving_nothing, performing, with_companions
from .fbx import CENTIMETRES, write_fbx
from .stand_ins import add_stand_in, key_stand_in

PROMISED_MISS = 0.002  # metres
ENGINE_RIG = "Armature"  # Unreal makes a further bone of an FBX rig that has any other name


def check_format(path: Path) -> None:
    """Some Linux distributions build Blender without these."""
    suffix, built = path.suffix.lower(), bpy.app.build_options
    if (suffix in USD_FORMATS and not built.usd) or (suffix == ".abc" and not built.alembic):
        raise FleshoutError(f"{path.name} cannot be written by this build of Blender; use one from blender.org.")


def export(context: Any, takes: Sequence[Any], path: Path, chosen: Delivery, character: Any = None) -> list[str]:
    """One take with all its performers, or several as actions on the first one's rig. Returns warnings."""
    check_format(path)
    scene, suffix, several = context.scene, path.suffix.lower(), len(takes) > 1
    if several and suffix not in GAME_FORMATS:
        raise FleshoutError(f"{path.name} has room for one take only; export several as FBX or glTF.")
    casts = [cast_of(scene, [take] if several else with_companions(take), chosen.figures, character) for take in takes]
    for cast in casts:
        if [actor.action and actor.rig for actor in cast] != [actor.action and actor.rig for actor in casts[0]]:
            names = f"{takes[0].name} and {cast[0].take.name}"
            raise FleshoutError(f"{names} are not on the same character; retarget both, or choose the body.")
    rate = chosen.fps or frame_rate(scene)
    frames = [frames_of(scene, cast, chosen.span, rate) for cast in casts]
    with writing(path), blender_writing(path.name), leaving_nothing():
        stage = bpy.data.scenes.new(takes[0].name)
        set_frame_rate(stage, rate)
        stage.frame_start, stage.frame_end = 0, len(frames[0]) - 1
        if suffix == ".abc":
            meshes = {obj.name: obj for actor in casts[0] for obj in actor.meshes}
            with _names_freed(list(meshes)), performing(casts[0]):
                write_alembic(context, stage, meshes, frames[0], path)
            return []
        readers, warnings = [Reader(context, actor) for actor in casts[0]], []
        for cast, own in zip(casts, frames):
            for reader, actor in zip(readers, cast):
                if (miss := reader.add_clip(actor, own)) > PROMISED_MISS and suffix != ".bvh":
                    cause = "plain skinning cannot hold its modifiers, constraints or scale; Alembic can"
                    warnings.append(f"{actor.rig.name} is up to {1000 * miss:.0f} mm off in {path.name}, as {cause}.")
        figures = [with_root(reader.figure, rate) if chosen.root_motion else reader.figure for reader in readers]
        figures = centred(figures) if chosen.centred else figures
        if suffix == ".bvh":
            write_bvh(figures, rate, path)
        else:
            _write_skinned(context, stage, figures, readers, chosen, path)
        return warnings


def _write_skinned(
    context: Any, stage: Any, figures: list[Figure], readers: Sequence[Reader], chosen: Delivery, path: Path
) -> None:
    suffix, rate = path.suffix.lower(), chosen.fps or frame_rate(context.scene)
    tolerance, exporters = chosen.tolerance and chosen.tolerance / 1000, bpy.ops.export_scene
    if suffix == ".fbx":
        stage.unit_settings.scale_length = 1 / CENTIMETRES  # so that nothing in the file is scaled
        figures = [replace(figures[0], name=ENGINE_RIG)] if len(figures) == 1 else figures
    else:
        figures = list(map(with_unit_keys, figures))
    names = [name for figure in figures for name in (figure.name, *(skin.name for skin in figure.skins))]
    with _names_freed(names), scratch() as folder:
        made = [add_stand_in(context, stage, figure, reader.meshes) for figure, reader in zip(figures, readers)]
        figures = [
            replace(
                figure, name=rig.name, skins=[replace(skin, name=obj.name) for skin, obj in zip(figure.skins, meshes)]
            )
            for figure, (rig, *meshes) in zip(figures, made)
        ]
        with _showing(context, stage):
            if suffix == ".fbx":
                _enable("io_scene_fbx")
                plain: dict[str, Any] = {"bake_anim": False, "add_leaf_bones": False, "use_mesh_modifiers": False}
                plain |= {"mesh_smooth_type": "FACE", "path_mode": "COPY", "embed_textures": True}
                with _images_named():
                    exporters.fbx(filepath=str(folder / "still.fbx"), **plain)
                write_fbx(folder / "still.fbx", figures, rate, tolerance, path)
            elif suffix in GAME_FORMATS:
                _enable("io_scene_gltf2")
                most = max((skin.weights > 0).sum(axis=1).max() for figure in figures for skin in figure.skins)
                plain = {"export_animations": False, "export_morph_normal": False, "use_active_scene": True}
                exporters.gltf(filepath=str(folder / "still.glb"), export_all_influences=bool(most > 4), **plain)
                write_gltf(folder / "still.glb", figures, rate, tolerance, path)
            else:
                for objects, figure in zip(made, figures):
                    key_stand_in(objects, figure)
                layer = folder / "stage.usdc" if suffix == ".usdz" else path
                bpy.ops.wm.usd_export(filepath=str(layer), export_animation=True, export_custom_properties=False)
                check_complete(layer, path.name)
                sources = [Path(source) for source in files_in_use()]
                check_textures(layer.parent / TEXTURES, sources, path.name)
                if suffix == ".usdz":
                    write_usdz(layer, path)


def _enable(add_on: str) -> None:
    if not addon_utils.check(add_on)[1]:
        addon_utils.enable(add_on)


@contextmanager
def _names_freed(names: Sequence[str]) -> Iterator[None]:
    """The stand-ins have the originals' names while they are written."""
    with ExitStack() as restore:
        for blocks in (bpy.data.objects, bpy.data.meshes, bpy.data.armatures):
            for block in [block for block in blocks if block.name in names and not block.library]:
                restore.callback(_take_name, blocks, block, block.name)
                block.name = f"~{block.session_uid}"
        yield


@contextmanager
def _images_named() -> Iterator[None]:
    """FBX tells textures apart by their file's name, which one that is packed may lack."""
    with ExitStack() as restore:
        for image in (image for image in bpy.data.images if image.packed_file and not image.filepath_raw):
            restore.callback(setattr, image, "filepath_raw", "")
            suffix = "png" if image.packed_file.data.startswith(b"\x89PNG") else "jpg"
            image.filepath_raw = f"//{bpy.path.clean_name(image.name)}.{suffix}"
        yield


def _take_name(blocks: Any, block: Any, name: str) -> None:
    if holder := blocks.get((name, None)):
        holder.name = f"~{holder.session_uid}"
    block.name = name


@contextmanager
def _showing(context: Any, stage: Any) -> Iterator[None]:
    with ExitStack() as restore:
        if window := context.window:
            restore.callback(setattr, window, "view_layer", window.view_layer)
            restore.callback(setattr, window, "scene", window.scene)
            window.scene = stage
        with context.temp_override(scene=stage, view_layer=stage.view_layers[0], active_object=None, object=None):
            yield
