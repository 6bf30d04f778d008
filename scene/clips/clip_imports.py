"""Bring an FBX, a glTF or a .blend into the context's scene, which is empty."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import bpy

from ...solver.errors import FleshoutError
from ..blender.failures import cause_of
from .blend_clips import ImportedBlend
from .clip_limits import check_file_size
from .fbx_clips import ImportedFbx
from .gltf_clips import ImportedGltf
from .imported_files import ImportedFile

PYTHON_ERROR = re.compile(r"[\w.]*(Error|error|Exception)\b")  # an importer that stumbles has no better words


@contextmanager
def reading(path: Path, purpose: str) -> Iterator[None]:
    """Check the file first, word an importer's failure, and keep what it prints out of a command's output.

    `purpose` is what messages call the file, such as "a clip".
    """
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise FleshoutError(f"{path} {cause}; check its name.")
    check_file_size(path)
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    except (RuntimeError, OSError) as error:
        cause = getattr(error, "strerror", None) or cause_of(error)
        if PYTHON_ERROR.match(cause) or path.name in cause:
            cause = "it is damaged or cut off"
        raise FleshoutError(f"{path.name} cannot be read as {purpose} ({cause}); export it again.") from error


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
