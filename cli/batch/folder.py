"""A batch's takes, the files that it makes of them, and its record of what is done."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...solver.capture.registry import READ_NAMES, READ_SUFFIXES, WRITE_SUFFIXES
from ...solver.errors import FleshoutError
from ...solver.export.choices import AMASS
from ...solver.storage.drafts import DRAFT_PREFIX, replacing
from ...solver.storage.versioned_files import json_text, read_json, reading

RECORD_VERSION = 1

# The folders in the output.
RECORDS = ".fleshout"
REPORTS = "reports"
PERFORMERS = "performers"

WROTE_TAKES = "wrote-takes.json"  # among the records, it marks a folder whose takes are a batch's outputs

Record = dict[str, Any]


@dataclass(frozen=True)
class Item:
    """One take of a batch."""

    take: Path
    name: str  # its path in the folder, with slashes
    stem: str  # the same for its outputs, without a suffix
    out: Path  # the batch's output folder

    def output(self, suffix: str) -> Path:
        return self.out / f"{self.stem}{suffix}"

    def report(self, suffix: str) -> Path:
        """Return the path of its report as .json, .html or .png."""
        return self.out / REPORTS / f"{self.stem}{suffix}"

    def record(self) -> Path:
        return self.out / RECORDS / f"{self.name}.json"


def find_takes(folder: Path, out: Path, formats: list[str]) -> list[Item]:
    """Return the takes in the folder's tree, but for hidden ones and those that any batch wrote."""
    if not folder.is_dir():
        raise FleshoutError(f"{folder} is not a folder; name the folder that holds the takes.")
    if writes_takes(formats) and not _holds_outputs(out) and any(map(_is_take, out.rglob("*"))):
        raise FleshoutError(f"{out} holds takes, which the outputs could overwrite; choose another folder.")
    paths = _walk(folder, out)
    if paths == [folder]:
        raise FleshoutError(f"{folder} cannot be read; check its permissions.")
    if not paths:
        raise FleshoutError(
            f"{folder} holds no {READ_NAMES} file; name the folder of takes, or solve videos one by one."
        )
    items = []
    taken: set[str] = set()
    for path in paths:
        relative = path.relative_to(folder)
        stem = _free_stem(relative, taken)
        taken.add(stem.casefold())
        items.append(Item(path, relative.as_posix(), stem, out))
    return items


def _walk(folder: Path, out: Path) -> list[Path]:
    """Return the takes' paths, following links. A folder that cannot be read is listed too, and fails as a take."""
    paths: list[Path] = []
    visited: set[Path] = set()

    def unreadable(error: OSError) -> None:
        paths.append(Path(error.filename))

    for top, subfolders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(top)
        is_asked_for = here == folder and here.resolve() != out.resolve()  # even if another batch wrote it
        if here.resolve() in visited or (_holds_outputs(here) and not is_asked_for):
            subfolders.clear()
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            paths.extend(here / name for name in sorted(files) if _is_take(Path(name)))
        visited.add(here.resolve())
    return paths


def _free_stem(take: Path, taken: set[str]) -> str:
    """Return a stem for the take's outputs that differs from those taken by more than case.

    It never ends in .amass, since the take's .npz would then pass for an AMASS file.
    """
    stem = take.with_suffix("").as_posix()
    while stem.casefold() in taken or stem.lower().endswith(AMASS.removesuffix(".npz")):
        stem += f"_{take.suffix[1:].lower()}"
    return stem


def writes_takes(formats: list[str]) -> bool:
    return not set(formats).isdisjoint(WRITE_SUFFIXES)


def _holds_outputs(folder: Path) -> bool:
    return (folder / RECORDS / WROTE_TAKES).is_file()


def _is_take(path: Path) -> bool:
    return path.name.lower().endswith(READ_SUFFIXES) and not path.name.startswith(".")


def remove_drafts(out: Path) -> None:
    """Remove the drafts that a killed run left."""
    for draft in list(out.rglob(f"{DRAFT_PREFIX}*")):
        shutil.rmtree(draft, ignore_errors=True)


def read_record(path: Path) -> Record:
    """Return an empty record if there is none that can be read. The work is then done again."""
    try:
        with reading(path, "batch"):
            stored = read_json(path, "batch", RECORD_VERSION)
    except FleshoutError:
        return {}
    return {name: value for name, value in stored.items() if name not in ("format", "version")}


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as draft:
        draft.write_text(json_text("batch", RECORD_VERSION, record), "utf-8", "backslashreplace")
