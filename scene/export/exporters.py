"""Run Blender's exporters on a scene of stand-ins.

For FBX and glTF they write only the figures at rest, and Fleshout adds the clips to that still file.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import addon_utils
import bpy

from ...solver.export.clips import Figure
from ...solver.export.completeness import check_complete, check_textures
from ...solver.export.gltf import write_gltf
from ...solver.export.presets import Preset
from ...solver.export.usdz import write_usdz
from ...solver.runtime.progress_shares import Advance
from ...solver.storage.drafts import TEXTURES, scratch
from ..blender.datablocks import restore_later
from ..blender.playback import watching_frames
from ..take.inputs import files_in_use
from .fbx import write_fbx

GLTF_INFLUENCES = 4  # the bones on a vertex that Blender's glTF exporter keeps, unless it is told to keep all
PNG_SIGNATURE = b"\x89PNG"


def export_fbx(
    figures: Sequence[Figure], rate: float, tolerance: float | None, path: Path, preset: Preset | None, advance: Advance
) -> None:
    """Write the context's scene with the figures' clips, at `rate` frames a second and within `tolerance` metres.

    With a preset, the scene is in the engine's axes already, and the file only says which those are.
    """
    _enable_add_on("io_scene_fbx")
    is_y_up = not preset or preset.is_y_up
    with scratch() as folder:
        still = folder / "still.fbx"
        with _packed_images_named():
            bpy.ops.export_scene.fbx(
                filepath=str(still),
                axis_up="Y" if is_y_up else "Z",
                axis_forward="-Z" if is_y_up else "Y",
                use_space_transform=not preset,
                bake_anim=False,
                add_leaf_bones=False,
                use_mesh_modifiers=False,
                mesh_smooth_type="FACE",
                path_mode="COPY",
                embed_textures=True,
            )
        write_fbx(still, figures, rate, tolerance, path, advance)


def export_gltf(figures: Sequence[Figure], rate: float, tolerance: float | None, path: Path, advance: Advance) -> None:
    """Write the context's scene with the figures' clips, at `rate` frames a second and within `tolerance` metres."""
    _enable_add_on("io_scene_gltf2")
    influences = [(skin.weights > 0).sum(axis=1).max() for figure in figures for skin in figure.skins]
    most_influences = max(influences, default=1)  # a rig may have lost its meshes
    with scratch() as folder:
        still = folder / "still.glb"
        bpy.ops.export_scene.gltf(
            filepath=str(still),
            export_all_influences=bool(most_influences > GLTF_INFLUENCES),
            export_animations=False,
            export_morph_normal=False,
            use_active_scene=True,
        )
        write_gltf(still, figures, rate, tolerance, path, advance)


def export_usd(path: Path, advance: Advance) -> None:
    """Write the context's scene as it is keyed."""
    is_package = path.suffix.lower() == ".usdz"
    with scratch() as folder:
        layer = folder / "stage.usdc" if is_package else path
        with watching_frames(bpy.context.scene, advance):
            bpy.ops.wm.usd_export(filepath=str(layer), export_animation=True, export_custom_properties=False)
        check_complete(layer, path.name)
        sources = [Path(source) for source in files_in_use()]
        check_textures(layer.parent / TEXTURES, sources, path.name)
        if is_package:
            write_usdz(layer, path)


@contextmanager
def as_current_scene(context: Any, scene: Any) -> Iterator[None]:
    """Make it the scene that exporters see. Some read the window's scene, which a context override does not change."""
    with ExitStack() as stack:
        if window := context.window:
            restore_later(stack, window, "scene", "view_layer")
            window.scene = scene
        with context.temp_override(scene=scene, view_layer=scene.view_layers[0], active_object=None, object=None):
            yield


def _enable_add_on(name: str) -> None:
    _, is_enabled = addon_utils.check(name)
    if not is_enabled:
        addon_utils.enable(name)


@contextmanager
def _packed_images_named() -> Iterator[None]:
    """For the block, give a file name to each packed image that lacks one. FBX tells textures apart by those."""
    with ExitStack() as stack:
        for image in bpy.data.images:
            if image.packed_file and not image.filepath_raw:
                restore_later(stack, image, "filepath_raw")
                suffix = "png" if image.packed_file.data.startswith(PNG_SIGNATURE) else "jpg"
                image.filepath_raw = f"//{bpy.path.clean_name(image.name)}.{suffix}"
        yield
