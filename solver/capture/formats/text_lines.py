"""The lines, cells and numbers of a table that is saved as text."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ...errors import FleshoutError
from ...storage.versioned_files import reading
from ..limits import check_size

MOST_HEAD_LINES = 60  # that are not blank; a header has ten or so, but people add notes
LONGEST_LINE = 1 << 22  # characters, which hold Motive's identifiers for as many points as a take may have
QUOTED_CELL_LENGTH = 20  # characters of a bad cell that a message shows
SEPARATORS = "\t,;| "  # a space stands for any run of white space
BLANKS = SEPARATORS + "\"'\n\0\x1a\xa0"  # all that an empty row may have
# Patterns for what stands before a row's first word, and between two of its words.
ROW_START = r"""[\s"',;|]*"""
BETWEEN_CELLS = r"""["']?(?P<separator> *[\t,;|]| )[ "']*"""
ONE_QUOTED_CELL = re.compile(r'"(?P<cell>(?:[^"]++|"")*+)"[\t,;]*(?P<end>\n?)')
NUMBER_START = re.compile(r"\s*[-+\N{MINUS SIGN}]?[.,]?\d")
NO_VALUE = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "-", "1.#qnan", "-1.#ind"}


def numbered_lines(path: Path, after: int = 0) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank and comes after that number, with its own number and any line end."""
    with reading(path, "text"):
        check_size(path, 0, 0)
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))  # UTF-8, -16 or -32, with or without a byte order mark
        with path.open(encoding=encoding, errors="backslashreplace") as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
                if len(line) == LONGEST_LINE:
                    limit = f"the limit of {LONGEST_LINE:,} characters"
                    raise FleshoutError(f"{path} passes {limit} in line {number}; export it with fewer points.")
                if number > after and line.lstrip(BLANKS):
                    yield number, _unwrapped(line)


def _unwrapped(line: str) -> str:
    """Undo what a spreadsheet does to a row whose separator it did not know: it saves all as one quoted cell."""
    wrapped = ONE_QUOTED_CELL.fullmatch(line)
    return wrapped["cell"].replace('""', '"') + wrapped["end"] if wrapped else line


def head_of(path: Path, after: int = 0) -> dict[int, str]:
    """Return the first of the `numbered_lines`, by their numbers."""
    return dict(islice(numbered_lines(path, after), MOST_HEAD_LINES))


def separator_in(lines: Iterable[str], start: re.Pattern[str]) -> str | None:
    """Return the separator of the first line that starts with the pattern, which has BETWEEN_CELLS in it."""
    return next((match["separator"][-1] for match in map(start.match, lines) if match), None)


def raw_cells(line: str, separator: str) -> list[str]:
    """Return the cells with any space round them. A line is split alone, so a stray quotation mark spoils no other."""
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    try:
        return next(
            csv.reader([line.strip() if separator == " " else line], delimiter=separator, skipinitialspace=True)
        )
    except csv.Error:
        return [line]


def cells_of(line: str, separator: str) -> list[str]:
    """Return the cells up to the last that is filled, since a spreadsheet pads every row to the longest."""
    cells = [cell.strip() for cell in raw_cells(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def word_key(cell: str) -> str:
    """Return a heading's letters in lower case, so that Data Rate and DataRate are one."""
    return re.sub("[^a-z]", "", cell.lower())


def parse_number(cell: str) -> float:
    """Return a cell's number, or NaN for a gap. A comma is a decimal one, as no capture software groups thousands."""
    cell = cell.strip()
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        if cell.lower() in NO_VALUE:
            return math.nan
        raise ValueError(cell[:QUOTED_CELL_LENGTH]) from None


def number_or_nan(cell: str) -> float:
    try:
        return parse_number(cell)
    except ValueError:
        return math.nan


def stated_count(cell: str) -> int:
    """Return the count that a header's cell states, or zero."""
    stated = number_or_nan(cell)
    return max(int(stated), 0) if math.isfinite(stated) else 0
