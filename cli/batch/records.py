"""The folders in a batch's output, and its record of what is done."""

from pathlib import Path
from typing import Any

from ...solver.errors import FleshoutError
from ...solver.storage.drafts import replacing
from ...solver.storage.versioned_files import json_text, read_json, reading

RECORD_VERSION = 2  # version 1 had no verdicts, and left no take out of a calibration

# The folders in the output.
RECORDS = ".fleshout"
REPORTS = "reports"
PERFORMERS = "performers"
ACTIONS_SUFFIX = ".actions"  # ends the name of a folder that has a file for each of a library's actions

WROTE_TAKES = "wrote-takes.json"  # among the records, it marks a folder whose takes are a batch's outputs

Record = dict[str, Any]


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
