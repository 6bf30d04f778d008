"""The files that the open file was made from or still reads, which no export may write over."""

from pathlib import Path
from typing import Any

import bpy

from ...solver.storage.drafts import is_temporary
from ..blender import roles

INPUTS = "fleshout_inputs"  # on a take or a character: the path of each file that it was made from, by its kind


def note_input(obj: bpy.types.Object, kind: str, path: Path) -> None:
    """Record that the object was made from this file. `kind` is "recording", "face" or "character"."""
    if not is_temporary(path):
        text = str(path.absolute()).encode(errors="replace").decode()  # a path need not be valid text
        obj[INPUTS] = {**obj.get(INPUTS, {}), kind: text}


def inputs_of(root: bpy.types.Object) -> list[str]:
    """Return the paths that the take and the file's characters were made from."""
    non_takes = [obj for obj in bpy.data.objects if obj.get(roles.ROLE) != roles.TAKE]
    owners = [root, roles.recording_of(root), *non_takes]
    paths = [path for obj in owners for path in obj.get(INPUTS, {}).values()]
    return list(dict.fromkeys(paths))


def files_in_use() -> list[str]:
    """Return the paths of the textures, the cameras' clips and the libraries, but not of pictures on view."""
    users = bpy.data.user_map(subset=bpy.data.images[:], value_types={"MATERIAL", "NODETREE", "WORLD", "CAMERA"})
    used_images: list[Any] = [image for image in bpy.data.images if users[image]]
    image_paths = [bpy.path.abspath(image.filepath, library=image.library) for image in used_images]
    library_paths = [bpy.path.abspath(library.filepath) for library in bpy.data.libraries]
    return image_paths + library_paths
