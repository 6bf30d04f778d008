"""A batch's takes, the files that it makes of them, and its record of what is done."""

import hashlib
import json
import os
import shutil
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...solver.capture.take import TAKE_FORMATS
from ...solver.errors import FleshoutError
from ...solver.export.choices import AMASS
from ...solver.files import DRAFT_PREFIX, json_text, read_json, reading, replacing
from ..parser import NEEDS

RECORD_VERSION = 1
RECORDS, REPORTS, PERFORMERS = ".fleshout", "reports", "performers"  # folders in the output
ABOUT_CHARACTERS = ("bone_map", "arm_spacing", "stance", "hands", "in_place", "full_leaps", "plant_feet", "keep_clear")
NAMED_FILES = ("performer", "layout", "model", "dmpl", "scene", "bone_map", "template", "virtual_markers", "character")

Record = dict[str, Any]


@dataclass(frozen=True)
class Item:
    take: Path
    name: str  # its path in the folder, with slashes
    stem: str  # the same for its outputs, without a suffix
    out: Path

    def output(self, suffix: str) -> Path:
        return self.out / f"{self.stem}{suffix}"

    def report(self, suffix: str) -> Path:
        """As .json, .html or .png."""
        return self.out / REPORTS / f"{self.stem}{suffix}"

    def record(self) -> Path:
        return self.out / RECORDS / f"{self.name}.json"


def find_takes(folder: Path, out: Path, formats: list[str]) -> list[Item]:
    """Not hidden ones, nor what any batch wrote. Names that differ only in suffix or case get distinct outputs."""
    if not folder.is_dir():
        raise FleshoutError(f"{folder} is not a folder; name the folder that holds the takes.")
    if folder.resolve().is_relative_to(out.resolve()) and not set(formats).isdisjoint(TAKE_FORMATS):
        raise FleshoutError(f"{out} holds the takes, which the outputs could overwrite; choose another folder.")
    paths, seen = list[Path](), set[Path]()
    for top, folders, files in os.walk(folder, followlinks=True):
        here = Path(top)
        written = here != folder and (here.resolve() == out.resolve() or RECORDS in folders)
        folders[:] = [] if written or here.resolve() in seen else sorted(f for f in folders if not f.startswith("."))
        if not written and here.resolve() not in seen:
            paths += [here / f for f in sorted(files) if f.lower().endswith(TAKE_FORMATS) and not f.startswith(".")]
        seen.add(here.resolve())
    if not paths:
        raise FleshoutError(f"{folder} holds no C3D or TRC file; name the folder that holds the takes.")
    items, taken = [], set[str]()
    for path in paths:
        own = path.relative_to(folder)
        stem = own.with_suffix("").as_posix()
        while stem.casefold() in taken or stem.lower().endswith(AMASS.removesuffix(".npz")):
            stem += f"_{own.suffix[1:].lower()}"
        taken.add(stem.casefold())
        items.append(Item(path, own.as_posix(), stem, out))
    return items


def remove_drafts(out: Path) -> None:
    """Those that a killed run left."""
    for draft in list(out.rglob(f"{DRAFT_PREFIX}*")):
        shutil.rmtree(draft, ignore_errors=True)


def file_stamp(path: Path | str) -> list[Any]:
    """What changes when a file does; for a built-in name, the name."""
    with suppress(OSError):
        status = Path(path).stat()
        return [Path(path).name, status.st_size, status.st_mtime_ns]
    return [str(path)]


def options_stamp(chosen: Namespace, names: list[str]) -> dict[str, Any]:
    given = {name: value for name in names if (value := getattr(chosen, name)) is not None}
    for name in set(NAMED_FILES) & set(given):
        given[name] = list(map(file_stamp, given[name] if isinstance(given[name], list) else [given[name]]))
    return given


def output_stamp(chosen: Namespace, item: Item, performers: dict[str, str], suffix: str) -> str:
    """Of all that decides what the output in that format holds."""
    names = [name for name in chosen.options if name != "device"] + ["scene"]
    names += [name for name, formats in NEEDS.items() if suffix in formats]
    names += ABOUT_CHARACTERS * (suffix in NEEDS["character"])
    known = {subject: Path(path).read_text("utf-8") for subject, path in performers.items()}
    return digest([file_stamp(item.take), options_stamp(chosen, names), known])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def read_record(path: Path) -> Record:
    """Empty if there is none, or none that can be read: the work is then done again."""
    with suppress(FleshoutError), reading(path, "batch"):
        return {
            name: v for name, v in read_json(path, "batch", RECORD_VERSION).items() if name not in ("format", "version")
        }
    return {}


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as draft:
        draft.write_text(json_text("batch", RECORD_VERSION, record), "utf-8", "backslashreplace")
