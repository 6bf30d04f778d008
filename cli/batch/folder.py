"""A batch's takes, the files that it makes of them, and its record of what is done."""

import hashlib
import json
import os
import shutil
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ...solver.capture.registry import READ_NAMES, READ_SUFFIXES, WRITE_SUFFIXES
from ...solver.errors import FleshoutError
from ...solver.export.choices import AMASS
from ...solver.retarget.style import Style
from ...solver.storage.drafts import DRAFT_PREFIX, replacing
from ...solver.storage.versioned_files import json_text, read_json, reading
from ..parser import NEEDS

RECORD_VERSION = 1
RECORDS, REPORTS, PERFORMERS = ".fleshout", "reports", "performers"  # folders in the output
WROTE_TAKES = "wrote-takes.json"
ABOUT_CHARACTERS = ("bone_map", *(field.name for field in fields(Style)))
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
    if writes_takes(formats) and not _holds_outputs(out) and any(map(_is_take, out.rglob("*"))):
        raise FleshoutError(f"{out} holds takes, which the outputs could overwrite; choose another folder.")
    paths, seen = list[Path](), set[Path]()

    def unreadable(error: OSError) -> None:
        paths.append(Path(error.filename))  # it then fails as a take, and so is told of

    for top, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        skipped = (here := Path(top)).resolve() in seen or (
            _holds_outputs(here) and (here != folder or here.resolve() == out.resolve())
        )
        folders[:] = [] if skipped else sorted(name for name in folders if not name.startswith("."))
        paths += [] if skipped else [here / name for name in sorted(files) if _is_take(Path(name))]
        seen.add(here.resolve())
    if paths == [folder]:
        raise FleshoutError(f"{folder} cannot be read; check its permissions.")
    if not paths:
        raise FleshoutError(
            f"{folder} holds no {READ_NAMES} file; name the folder of takes, or solve videos one by one."
        )
    items, taken = [], set[str]()
    for path in paths:
        own = path.relative_to(folder)
        stem = own.with_suffix("").as_posix()
        while stem.casefold() in taken or stem.lower().endswith(AMASS.removesuffix(".npz")):
            stem += f"_{own.suffix[1:].lower()}"
        taken.add(stem.casefold())
        items.append(Item(path, own.as_posix(), stem, out))
    return items


def writes_takes(formats: list[str]) -> bool:
    return not set(formats).isdisjoint(WRITE_SUFFIXES)


def _holds_outputs(folder: Path) -> bool:
    """Whether its takes are a batch's."""
    return (folder / RECORDS / WROTE_TAKES).is_file()


def _is_take(path: Path) -> bool:
    return path.name.lower().endswith(READ_SUFFIXES) and not path.name.startswith(".")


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
    return digest([item.stem, file_stamp(item.take), options_stamp(chosen, names), known])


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
