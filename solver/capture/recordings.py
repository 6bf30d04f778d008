"""Users' files of takes, in the format that their suffix names."""

from dataclasses import replace
from pathlib import Path

from ..options import Options
from .c3d import read_c3d, write_c3d
from .take import Take
from .trc import read_trc, write_trc


def read_recording(path: Path, options: Options | None = None) -> Take:
    """A spreadsheet saves a TRC as .csv, .tsv or .txt."""
    take = (read_trc if path.suffix.lower() in (".trc", ".csv", ".tsv", ".txt") else read_c3d)(path, options)
    return replace(take, name=take.name.encode(errors="replace").decode())  # a file's name need not be valid text


def write_recording(take: Take, path: Path) -> None:
    (write_trc if path.suffix.lower() == ".trc" else write_c3d)(take, path)
