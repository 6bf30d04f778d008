"""The TSV that Qualisys Track Manager exports.

Each row of its header has a keyword and its values. A row of column headings may follow. Each later row is a frame:
perhaps its number, its time and its timecodes, and then X, Y and Z of every marker in millimetres, perhaps with a type.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from ...errors import FleshoutError, counted
from ...options import Options
from ..limits import NoMarkers, check_size, chosen_rate, mark_placeholders, no_markers
from ..take import Notes, Take
from . import Likeness, TakeFormat
from .axis_columns import axis_columns
from .frame_rows import TableColumns, check_rows, read_rows, take_of_rows
from .frame_times import timed_rate
from .text_lines import (
    BETWEEN_CELLS,
    NO_VALUE,
    NUMBER_START,
    cell_at,
    cells_of,
    head_of,
    number_or_nan,
    numbered_lines,
    raw_cells,
    separator_in,
    stated_count,
    word_key,
)

SIGNATURE = re.compile(rf"""[ "']*(no_of_(frames|samples|markers)|marker_names){BETWEEN_CELLS}""", re.I)
MOST_LEADING_COLUMNS = 4  # the frame's number, its time, a timecode and the cameras' clock
# QTM saves each other kind of data in a file of its own. These keywords tell them.
OTHER_DATA = {
    "noofbodies": "rigid bodies (6D)",
    "bodynames": "rigid bodies (6D)",
    "forceplatename": "forces",
    "forceplatetype": "forces",
    "channelnames": "analog channels",
    "totnoofchannels": "analog channels",
    "solver": "a skeleton",
    "reference": "a skeleton",
}


@dataclass
class _QtmHeader:
    separator: str
    entries: dict[str, list[str]] = field(default_factory=dict)  # each row's values, by its keyword's `word_key`
    events: list[tuple[float, str]] = field(default_factory=list)  # each one's seconds and name
    headings: list[str] = field(default_factory=list)  # of the columns, if the file has them
    last_line: int = 0

    def value(self, key: str) -> str:
        return cell_at(self.entries.get(key, []), 0)


def read_qtm(path: Path, options: Options | None = None) -> Take:
    """Read every trajectory and event of the file."""
    options = options or Options()
    header = _read_header(path)
    _check_is_3d(path, header)
    columns, labels = _headed_columns(header) if header.headings else _counted_columns(path, header)
    rows = read_rows(path, replace(columns, promised_frames=stated_count(header.value("noofframes"))))
    mark_placeholders(rows.points)
    check_rows(path, rows, rows.points, options)

    stated_rate = number_or_nan(header.value("frequency")) / rows.step  # EXT, if another device gave the beat
    rate = chosen_rate(path, [stated_rate, timed_rate(rows.frames, rows.times)], options)
    types = zip(header.entries.get("markernames", []), header.entries.get("trajectorytypes", []))
    virtual = [name for name, kind in types if kind.lower() == "virtual"]
    take = take_of_rows(path, rows, labels, rows.points, rate, "mm", virtual)
    stretch = stated_rate / rate if stated_rate > 0 else 1  # which keeps events on their frames at another rate
    return replace(take, notes=Notes(tuple((seconds * stretch, name) for seconds, name in sorted(header.events))))


def qtm_likeness(lines: Sequence[str]) -> Likeness:
    return Likeness.SIGNATURE if any(map(SIGNATURE.match, lines)) else Likeness.NONE


def _read_header(path: Path) -> _QtmHeader:
    """Read from the first keyword to the first frame. There may be any number of events between them."""
    head = head_of(path)
    separator = separator_in(head.values(), SIGNATURE)
    if separator is None:
        raise FleshoutError(f"{path} has no row NO_OF_FRAMES, so it is no TSV of QTM's; export it with its header.")
    header = _QtmHeader(separator)
    first_line = next(number for number, line in head.items() if SIGNATURE.match(line))
    for number, line in numbered_lines(path, after=first_line - 1):
        cells = cells_of(line, separator)
        key = word_key(cell_at(cells, 0))
        if key == "event":
            if math.isfinite(seconds := number_or_nan(cell_at(cells, 3))):
                header.events.append((seconds, cells[1] or "Event"))
        elif key != "markernames" and _are_headings(cells):
            header.headings = cells
        elif key != "markernames" and _is_frame(cells):
            break
        else:
            header.entries[key] = cells[1:]
        header.last_line = number
    return header


def _are_headings(cells: Sequence[str]) -> bool:
    leading = cells[: MOST_LEADING_COLUMNS + 3]
    return word_key(cell_at(cells, 0)) in ("frame", "time") or bool(axis_columns(leading))


def _is_frame(cells: Sequence[str]) -> bool:
    """Say whether the row starts with a value, or with a damaged one that further numbers follow."""
    first = cell_at(cells, 0)
    has_more_numbers = all(NUMBER_START.match(cell_at(cells, column)) for column in range(1, 5))
    return bool(NUMBER_START.match(first)) or first.lower() in NO_VALUE or has_more_numbers


def _check_is_3d(path: Path, header: _QtmHeader) -> None:
    included = header.value("dataincluded")
    if included.upper() == "3D" or (not included and "markernames" in header.entries):
        return
    kind = next((kind for key, kind in OTHER_DATA.items() if key in header.entries), f"{included or 'other'} data")
    raise NoMarkers(f"{path} holds {kind} and no markers; choose the file that QTM exports for 3D data.")


def _headed_columns(header: _QtmHeader) -> tuple[TableColumns, list[str]]:
    """Return the columns and the labels that the headings give."""
    names = header.entries.get("markernames", [])
    headings = header.headings
    if header.separator == " ":  # which also parts each name from its axis
        headings = [f"{name} {axis}" for name, axis in pairwise(headings) if axis in ("X", "Y", "Z", "Type")]
        headings = header.headings[: len(header.headings) - 2 * len(headings)] + headings
    points = axis_columns(headings)
    keys = [word_key(cell) for cell in headings]
    frame, time = (keys.index(key) if key in keys else None for key in ("frame", "time"))
    groups = [point.columns for point in points]
    spelled = {name.lower(): name for name in names}  # a heading loses what looks like a unit or the word Position
    labels = [spelled.get(headings[point.columns[0]][:-1].strip().lower(), point.name) for point in points]
    return TableColumns(header.separator, header.last_line, len(headings), groups, frame, time), labels


def _counted_columns(path: Path, header: _QtmHeader) -> tuple[TableColumns, list[str]]:
    """Return the columns and the labels of a file without headings, from what its first frames look like."""
    names = header.entries.get("markernames", [])
    marker_count = max(len(names), stated_count(header.value("noofmarkers")))  # unidentified ones have no names
    check_size(path, 0, marker_count)
    lines = list(head_of(path, after=header.last_line).values())
    if len(lines) > 1 and not lines[-1].endswith("\n"):
        lines.pop()  # it may be cut off
    rows = [cells_of(line, header.separator) for line in lines]
    if not rows:
        raise no_markers(path)

    type_column = _first_type_column(rows)
    per_marker = 3 if type_column is None else 4
    filled = max(map(len, rows))  # too few if the last markers are unseen, and their cells empty
    marker_start = filled if type_column is None else type_column + 1  # some marker starts at that column
    is_numbered = _is_numbered(rows)
    fewest_leading = max(filled - per_marker * marker_count, 2 if is_numbered else 0)
    leading = fewest_leading + (marker_start - fewest_leading) % per_marker
    width = leading + per_marker * marker_count

    has_room = width <= max(len(raw_cells(line, header.separator)) for line in lines)
    are_clocks = is_numbered and all(_is_clock(rows, column) for column in range(1, leading))
    if not has_room or (leading and not are_clocks) or leading > MOST_LEADING_COLUMNS:
        counts = f"{counted(filled, 'column')} for {counted(marker_count, 'marker')}"
        raise FleshoutError(f"{path} has {counts}, so its labels cannot be placed; export it with its column header.")
    groups = [range(first, first + 3) for first in range(leading, width, per_marker)]
    frame, time = (0, 1) if is_numbered else (None, None)
    labels = [cell_at(names, marker) for marker in range(marker_count)]
    return TableColumns(header.separator, header.last_line, width, groups, frame, time), labels


def _first_type_column(rows: Sequence[list[str]]) -> int | None:
    """Return the first column that has words, such as Measured and Gap-filled, and no number."""
    for column in range(3, max(map(len, rows))):
        cells = [cell for row in rows if (cell := cell_at(row, column)).lower() not in NO_VALUE]
        if cells and all(cell[0].isalpha() for cell in cells):
            return column
    return None


def _is_numbered(rows: Sequence[list[str]]) -> bool:
    """Say whether the first column counts frames. A coordinate has decimals, or does not rise from row to row."""
    numbers = [number_or_nan(cell_at(row, 0)) for row in rows]
    if len(rows) == 1:
        return cell_at(rows[0], 0).isdigit() and numbers[0] > 0
    return all(number.is_integer() for number in numbers) and all(now < later for now, later in pairwise(numbers))


def _is_clock(rows: Sequence[list[str]], column: int) -> bool:
    """Say whether the column has timecodes, or times that never run backwards."""
    cells = [cell_at(row, column) for row in rows]
    return ":" in cells[0] or not any(later < now for now, later in pairwise(map(number_or_nan, cells)))


FORMAT = TakeFormat("QTM TSV", ".tsv", read_qtm, likeness=qtm_likeness)
