"""Read and write users' takes, in the format that a file's suffix or its text shows."""

from dataclasses import replace
from pathlib import Path

from ..errors import FleshoutError
from ..options import Options
from .registry import FORMATS, format_of_take, is_clip
from .take import Take, is_footage

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


def read_recording(path: Path | str, options: Options | None = None) -> Take:
    """Read a marker take. Of the options, `rate` and `partial` apply."""
    path = Path(path)
    if is_footage(path):
        raise FleshoutError(f"{path} is footage, which has no markers; solve it, or in Blender use Import Video.")
    if is_clip(path):
        advice = "solve takes it as it is, and in Python solve_clip does"
        raise FleshoutError(f"{path} is a skeleton's clip, which has no markers; {advice}.")
    if path.is_dir() and any(map(is_footage, path.iterdir())):
        raise FleshoutError(f"{path} is a folder of clips or OpenPose folders; name each camera's own.")
    if path.suffix.lower() in PICTURE_SUFFIXES:
        raise FleshoutError(f"{path} is a still picture; give a take or a video.")
    take = format_of_take(path).read(path, options)
    return replace(take, name=take.name.encode(errors="replace").decode())  # a file's name need not be valid text


def write_recording(take: Take, path: Path | str) -> list[str]:
    """Write a take, as C3D unless the suffix names another format. Return warnings of what the file does not hold."""
    path = Path(path)
    writers = {each.suffix: each.write for each in FORMATS if each.write}
    write = writers.get(path.suffix.lower(), writers[".c3d"])
    return write(take, path)
