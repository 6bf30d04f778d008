"""The files that the open file was made from or still reads, which no export may write over."""

from pathlib import Path
from typing import Any

import bpy

from ..solver.drafts import is_temporary

RECORDING = "fleshout_recording"  # on a take: the path of the file that it was imported from


def note_recording(root: bpy.types.Object, path: Path) -> None:
    if not is_temporary(path):
        root[RECORDING] = str(path.absolute()).encode(errors="replace").decode()  # a path need not be valid text


def recordings() -> list[str]:
    return [path for obj in bpy.data.objects if (path := obj.get(RECORDING))]


def files_in_use() -> list[str]:
    """Return the paths of the textures, the cameras' clips and the libraries, but not of pictures on view."""
    users = bpy.data.user_map(subset=bpy.data.images[:], value_types={"MATERIAL", "NODETREE", "WORLD", "CAMERA"})
    used: list[Any] = [image for image in bpy.data.images if users[image]]
    paths = [bpy.path.abspath(image.filepath, library=image.library) for image in used]
    return [*paths, *(bpy.path.abspath(library.filepath) for library in bpy.data.libraries)]
