"""TRC files, as OpenSim, Cortex and spreadsheets save them.

A file is a table. Its header has a row of names over a row of their values, and then a row that starts with Frame# and
Time and goes on with the labels. Each later row has a frame's number, its time, and X, Y and Z of every marker.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ...errors import FleshoutError
from ...options import Options
from ..limits import chosen_rate
from ..take import Take, unit_named
from . import Likeness, TakeFormat
from .frame_rows import FrameRows, TableColumns, check_rows, read_rows, take_of_rows
from .frame_times import timed_rate
from .text_lines import BETWEEN_CELLS, NUMBER_START, ROW_START, cells_of, head_of, number_or_nan, stated_count, word_key
from .trc_writing import write_trc

LEADING_COLUMNS = 2  # the frame's number and its time
SIGNATURE = re.compile(rf"{ROW_START}(path ?file ?type|data ?rate\W+camera ?rate)", re.I)
LABEL_ROW_START = re.compile(rf"""[\s"']*frame\s?#?{BETWEEN_CELLS}time""", re.I)
KNOWN_ENTRIES = {"datarate", "numframes", "units"}  # a row with any of these names the header's entries


def read_trc(path: Path, options: Options | None = None) -> Take:
    """Read every marker of the file. A frame whose number the rows skip becomes a gap."""
    options = options or Options()
    head = head_of(path)
    lines = list(head.values())
    found = _label_row(lines)
    if found is None:
        cause = "has no row that starts with Frame# and Time, so it is no TRC file"
        raise FleshoutError(f"{path} {cause}; export it again.")
    index, separator = found
    entries = _entries([cells_of(line, separator) for line in lines[:index]])
    labels = _labels_in(cells_of(lines[index], separator))
    width = LEADING_COLUMNS + 3 * len(labels)
    columns = TableColumns(
        separator,
        header_line=list(head)[index],
        width=width,
        groups=[range(first, first + 3) for first in range(LEADING_COLUMNS, width, 3)],
        frame=0,
        time=1,
        promised_frames=stated_count(entries.get("numframes", "")),
        miscount=1,  # some files count their header as a frame
        may_end_in_group=True,
    )
    rows = read_rows(path, columns)
    check_rows(path, rows, rows.points, options)
    rate = chosen_rate(path, _stated_rates(entries, rows), options)
    return take_of_rows(path, rows, labels, rows.points, rate, unit_named(entries.get("units", "")))


def trc_likeness(lines: Sequence[str]) -> Likeness:
    """A file without TRC's header needs three columns for each label, since many tables start with Frame and Time."""
    if any(map(SIGNATURE.match, lines)):
        return Likeness.SIGNATURE
    found = _label_row(lines)
    if found is None:
        return Likeness.NONE
    index, separator = found
    label_row, *later_rows = (cells_of(line, separator) for line in lines[index:])
    labels = _labels_in(label_row)
    widest = max(map(len, later_rows), default=0) - LEADING_COLUMNS
    if not labels or widest != 3 * len(labels):
        return Likeness.NONE
    firsts = [cell for cell in later_rows[0] if cell][:3]  # of a frame, or of a row of axes
    has_other_axes = not any(map(NUMBER_START.match, firsts)) and list(map(word_key, firsts)) != ["x", "y", "z"]
    return Likeness.NONE if has_other_axes else Likeness.SHAPE


def _label_row(lines: Sequence[str]) -> tuple[int, str] | None:
    """Return the index of the row of labels, and the separator that it shows."""
    for index, line in enumerate(lines):
        if start := LABEL_ROW_START.match(line):
            return index, start["separator"][-1]
    return None


def _entries(rows: Sequence[list[str]]) -> dict[str, str]:
    """Return the header's values by the `word_key` of their names."""
    entries: dict[str, str] = {}
    for names, values in pairwise(rows):
        candidate = {word_key(name): value for name, value in zip(names, values)}
        if not KNOWN_ENTRIES.isdisjoint(candidate):
            entries = candidate
    return entries


def _labels_in(label_row: list[str]) -> list[str]:
    """Return the labels that follow the cell Time. Where each stands over its marker's X, a blank one counts too."""
    time_column = next((column for column, cell in enumerate(label_row) if word_key(cell).startswith("time")), 1)
    cells = label_row[time_column + 1 :]
    if any(cells[1::3]) or any(cells[2::3]):
        return [cell for cell in cells if cell]
    return cells[::3]


def _stated_rates(entries: dict[str, str], rows: FrameRows) -> list[float]:
    """Return the frame rates that the header and the column of times give, the more reliable first."""
    stated = number_or_nan(entries.get("datarate", ""))
    timed = timed_rate(rows.frames, rows.times, [stated / rows.step, stated])
    return [stated, timed] if rows.step == 1 else [timed, stated]  # a thinned file may still state the original's rate


FORMAT = TakeFormat("TRC", ".trc", read_trc, write_trc, likeness=trc_likeness)
