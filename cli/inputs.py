"""The files that a command reads, none of which it may write over."""

from argparse import Namespace
from pathlib import Path

# The arguments that name a file or a folder to read, or a list of them. No command has them all.
NAMING_FILES = (
    "take",
    "takes",
    "views",
    "solves",
    "performer",
    "layout",
    "character",
    "bone_map",
    "scene",
    "template",
    "virtual_markers",
    "face",
    "cameras",
    "depth",
    "model",
    "dmpl",
)
NAMING_FOLDERS = ("take", "views", "depth")  # those that may be a folder of frames
FRAME_FORMATS = (".json", ".png")  # what is read from a folder: OpenPose's keypoints, and depth


def named_inputs(chosen: Namespace) -> list[Path]:
    """Return every file that the arguments name, with the frames of each folder."""
    paths = _paths(chosen, NAMING_FILES)
    paths += [Path.home().joinpath(*path.parts[1:]) for path in paths if path.parts[:1] == ("~",)]
    for folder in _paths(chosen, NAMING_FOLDERS):
        paths += [path for path in folder.glob("*") if path.suffix.lower() in FRAME_FORMATS]
    return paths


def _paths(chosen: Namespace, names: tuple[str, ...]) -> list[Path]:
    paths: list[Path] = []
    for name in names:
        value = getattr(chosen, name, None) or []
        paths += map(Path, value if isinstance(value, list) else [value])
    return paths
