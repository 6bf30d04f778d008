"""Users' files of takes, in the format that their suffix names."""

from dataclasses import replace
from pathlib import Path

from ..errors import FleshoutError
from ..options import Options
from .c3d import read_c3d
from .c3d_writing import write_c3d
from .take import Take, is_footage
from .trc import read_trc, write_trc


def read_recording(path: Path, options: Options | None = None) -> Take:
    """A spreadsheet saves a TRC as .csv, .tsv or .txt."""
    if is_footage(path):
        raise FleshoutError(f"{path} is footage, which has no markers; solve it, or in Blender use Import Video.")
    if path.is_dir() and any(map(is_footage, path.iterdir())):
        raise FleshoutError(f"{path} is a folder of clips or OpenPose folders; name each camera's own.")
    if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
        raise FleshoutError(f"{path} is a still picture; give a take or a video.")
    take = (read_trc if path.suffix.lower() in (".trc", ".csv", ".tsv", ".txt") else read_c3d)(path, options)
    return replace(take, name=take.name.encode(errors="replace").decode())  # a file's name need not be valid text


def write_recording(take: Take, path: Path) -> list[str]:
    """Returns warnings of what the file does not hold."""
    return (write_trc if path.suffix.lower() == ".trc" else write_c3d)(take, path)
