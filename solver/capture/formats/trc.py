"""TRC files, as OpenSim, Cortex and spreadsheets save them.

A file is a table. Its header has a row of names over a row of their values, and then a row that starts with Frame# and
Time and goes on with the labels. Each later row has a frame's number, its time, and X, Y and Z of every marker.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ...options import Options
from ...storage.versioned_files import reading
from ..computed import computed_labels
from ..limits import check_size, check_whole, chosen_rate, distinct_labels, mark_gaps, no_markers
from ..take import Take, unit_named
from . import TakeFormat
from .trc_writing import write_trc

MOST_HEADER_LINES = 60  # a header has five, but people add notes and blank rows
LONGEST_LINE = 1 << 20  # characters that are read at once, so that a file without line ends cannot fill the memory
ROWS_PER_SIZE_CHECK = 10_000  # a file that is too large is refused before all of it is read
LARGEST_FRAME_NUMBER = 1 << 31  # what is beyond 32 bits is no frame's number
LARGEST_COORDINATE = 1e30  # larger ones are clipped, so that they fit in float32
TIMED_RATE_DECIMALS = 2  # of a rate that is found from the column of times, which are rounded themselves
QUOTED_CELL_LENGTH = 20  # characters of a bad cell that a message shows
LEADING_COLUMNS = 2  # the frame's number and its time
LABEL_ROW_START = re.compile(r"""[\s"']*frame\s?#?["']?(?P<separator> *[\t,;|]| )[ "']*time""", re.I)
KNOWN_ENTRIES = {"datarate", "numframes", "units"}  # a row with any of these names the header's entries
NO_VALUE = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "-", "1.#qnan", "-1.#ind"}


@dataclass(frozen=True)
class _TrcHeader:
    entries: dict[str, str]  # by their names' letters, in lower case
    labels: tuple[str, ...]
    separator: str  # between cells; a space stands for any run of white space
    line_count: int

    @property
    def column_count(self) -> int:
        return LEADING_COLUMNS + 3 * len(self.labels)

    @property
    def promised_frames(self) -> int:
        """The count of frames that it states, or zero."""
        stated = self.number("numframes")
        return int(stated) if math.isfinite(stated) else 0

    def number(self, name: str) -> float:
        """Return an entry's value, or NaN if it is missing or no number."""
        try:
            return _parse_number(self.entries.get(name, ""))
        except ValueError:
            return np.nan


@dataclass(frozen=True, eq=False)
class _TrcRows:
    frame_numbers: Array  # (R,)
    times: Array  # (R,) seconds
    points: Array  # (R, N, 3) in the file's units

    def followed_by(self, later: "_TrcRows") -> "_TrcRows":
        return _TrcRows(
            np.concatenate([self.frame_numbers, later.frame_numbers]),
            np.concatenate([self.times, later.times]),
            np.concatenate([self.points, later.points]),
        )


def read_trc(path: Path, options: Options | None = None) -> Take:
    """Read every marker of the file. A frame whose number the rows skip becomes a gap."""
    options = options or Options()
    header, rows, ends_within_row = _read_table(path)
    mark_gaps(rows.points)
    if not np.isfinite(rows.points).any():
        raise no_markers(path)

    step = _frame_step(path, rows.frame_numbers)
    frames = (rows.frame_numbers - rows.frame_numbers[0]) // step
    frame_count = int(frames[-1]) + 1
    check_size(path, frame_count, len(header.labels))
    if ends_within_row or header.promised_frames > frame_count + 1:  # some files count their header as a frame
        check_whole(path, frame_count, max(header.promised_frames, frame_count + 1), options)
    points = np.full((frame_count, len(header.labels), 3), np.nan, np.float32)
    points[frames] = rows.points

    return Take(
        name=path.name,
        labels=header.labels,
        points=points,
        rate=chosen_rate(path, _stated_rates(header, rows, step), options),
        units=unit_named(header.entries.get("units", "")),
        first_frame=max(1, int(rows.frame_numbers[0])),
        computed=computed_labels(header.labels, set(), np.ones(len(header.labels), bool)),
    )


def _read_table(path: Path) -> tuple[_TrcHeader, _TrcRows, bool]:
    """Return the header, the whole rows, and whether the file is cut off within a further row."""
    unended: list[str] = []
    with reading(path, "TRC", csv.Error):
        check_size(path, 0, 0)
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))  # UTF-8, -16 or -32, with or without a byte order mark
        with path.open(encoding=encoding, errors="backslashreplace") as file:
            header = _read_header(path, file)
            rows = _parse_rows(path, _ended_lines(file, unended), header, header.line_count + 1)
    if not unended:
        return header, rows, False

    # A spreadsheet does not end its last line. That line is full, and it is the last that the header promised.
    is_full = len(next(_split_cells(unended, header.separator))) >= header.column_count
    if not is_full or header.promised_frames > len(rows.points) + 1:
        return header, rows, True
    last_row = _parse_rows(path, unended, header, header.line_count + len(rows.points) + 2)
    return header, rows.followed_by(last_row), False


def _frame_step(path: Path, frame_numbers: Array) -> int:
    """Return the step between the rows' frame numbers. It is above one in a thinned file that kept its numbers."""
    steps = np.diff(frame_numbers)
    backwards = np.flatnonzero(steps < 1)
    if backwards.size:
        pair = f"{frame_numbers[backwards[0] + 1]} after {frame_numbers[backwards[0]]}"
        raise FleshoutError(f"{path} has frame {pair}; put its rows in order, with each frame once.")
    return int(np.gcd.reduce(steps)) or 1


def _stated_rates(header: _TrcHeader, rows: _TrcRows, step: int) -> list[float]:
    """Return the frame rates that the header and the column of times give, the more reliable first."""
    seconds = float(rows.times[-1] - rows.times[0])
    intervals = (rows.frame_numbers[-1] - rows.frame_numbers[0]) / step
    timed_rate = intervals / seconds if seconds > 0 else 0
    rates = [header.number("datarate"), round(timed_rate, TIMED_RATE_DECIMALS)]
    if step > 1:  # a thinned file's header may still have the original's rate
        rates.insert(0, timed_rate)
    return rates


def _read_header(path: Path, file: IO[str]) -> _TrcHeader:
    """Read the lines up to the row of labels, which also shows the separator."""
    lines = []
    for line in islice(_lines(file), MOST_HEADER_LINES):
        lines.append(line)
        label_row_start = LABEL_ROW_START.match(line)
        if label_row_start:
            return _parse_header(path, lines, separator=label_row_start["separator"][-1])
    raise FleshoutError(f"{path} has no row that starts with Frame# and Time, so it is no TRC file; export it again.")


def _parse_header(path: Path, lines: list[str], separator: str) -> _TrcHeader:
    # Each line is split alone, so that a stray quotation mark cannot join it to the next.
    rows = [next(_split_cells([line], separator), []) for line in lines]
    *entry_rows, label_row = [row for row in rows if any(row)]

    entries: dict[str, str] = {}
    for names, values in pairwise(entry_rows):
        candidate = {re.sub("[^a-z]", "", name.lower()): value for name, value in zip(names, values)}
        if not KNOWN_ENTRIES.isdisjoint(candidate):
            entries = candidate

    labels = _labels_in(label_row)
    check_size(path, 0, len(labels))
    return _TrcHeader(entries, distinct_labels(labels, len(labels)), separator, len(lines))


def _labels_in(label_row: list[str]) -> list[str]:
    """Return the labels that follow the cell Time. Where each stands over its marker's X, a blank one counts too."""
    time_column = [cell.lower()[:4] for cell in label_row].index("time")
    cells = label_row[time_column + 1 :]
    while cells and not cells[-1]:
        cells.pop()
    if any(cells[1::3]) or any(cells[2::3]):
        return [cell for cell in cells if cell]
    return cells[::3]


def _lines(file: IO[str]) -> Iterator[str]:
    return iter(lambda: file.readline(LONGEST_LINE), "")


def _ended_lines(file: IO[str], unended: list[str]) -> Iterator[str]:
    """Yield the file's lines. One that has digits but no line end may be cut off, and goes to `unended` instead."""
    for line in _lines(file):
        if line.endswith("\n") or not any(map(str.isdigit, line)):
            yield line
        else:
            unended.append(line)


def _split_cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    rows = map(str.split, lines) if separator == " " else csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in rows:
        yield [cell.strip() for cell in row]


def _parse_rows(path: Path, lines: Iterable[str], header: _TrcHeader, first_line: int) -> _TrcRows:
    """Parse the frames in these lines. `first_line` is the first one's number in the file, for messages."""
    frame_numbers = []
    times = []
    points: list[Array] = []
    for line, cells in enumerate(_split_cells(lines, header.separator), first_line):
        if not any(cells) or cells[0].startswith("#"):
            continue
        if not points and not any(cell[:1].isdigit() for cell in cells[:LEADING_COLUMNS]):
            continue  # the row of X1, Y1 and Z1
        row = _parse_row(path, cells, header, line)
        frame_numbers.append(int(row[0]))
        times.append(row[1])
        points.append(row[LEADING_COLUMNS:].clip(-LARGEST_COORDINATE, LARGEST_COORDINATE).astype(np.float32))
        if len(points) % ROWS_PER_SIZE_CHECK == 0:
            check_size(path, len(points), len(header.labels))
    shape = (len(points), len(header.labels), 3)
    return _TrcRows(np.array(frame_numbers, np.int64), np.array(times), np.array(points, np.float32).reshape(shape))


def _parse_row(path: Path, cells: list[str], header: _TrcHeader, line: int) -> Array:
    """Return one value for each column, with NaN where the row has none."""
    width = header.column_count
    row = np.full(width, np.nan)
    try:
        row[: len(cells)] = [_parse_number(cell) for cell in cells[:width]]
    except ValueError as error:
        raise FleshoutError(f"{path} has {error} in line {line}, which is no number; mend or clear it.") from None

    # With spaces between the cells, nothing says which markers a short row lacks.
    is_ambiguous = header.separator == " " and len(cells) != width
    has_surplus = any(cell.lower() not in NO_VALUE for cell in cells[width:])
    if is_ambiguous or has_surplus:
        raise FleshoutError(
            f"{path} has {len(cells)} values in line {line}, for {len(header.labels)} labels; mend that row."
        )
    if not abs(row[0]) < LARGEST_FRAME_NUMBER:
        raise FleshoutError(f"{path} has no frame number in line {line}; give it one, or delete the row.")
    return row


def _parse_number(cell: str) -> float:
    """Return a cell's number, or NaN for a gap. A comma is a decimal one, as no capture software groups thousands."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        if cell.lower() in NO_VALUE:
            return np.nan
        raise ValueError(cell[:QUOTED_CELL_LENGTH]) from None


# A spreadsheet saves a TRC under one of the other suffixes.
FORMAT = TakeFormat("TRC", ".trc", read_trc, write_trc, other_suffixes=(".csv", ".tsv", ".txt"))
