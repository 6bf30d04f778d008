"""Bring an FBX, a glTF or a .blend into the context's scene, which is empty."""

from pathlib import Path

import bpy

from .blend_clips import ImportedBlend
from .fbx_clips import ImportedFbx
from .gltf_clips import ImportedGltf
from .imported_files import ImportedFile


def import_clip(context: bpy.types.Context, path: Path, with_looks: bool = False) -> ImportedFile:
    """Raise RuntimeError or OSError for a file that Blender cannot read.

    `with_looks` is for a file that stays: its textures, normals and custom properties are read too.
    """
    match path.suffix.lower():
        case ".blend":
            return ImportedBlend(context, path)
        case ".fbx":
            return ImportedFbx(context, path, with_looks)
        case _:
            return ImportedGltf(context, path, with_looks)
