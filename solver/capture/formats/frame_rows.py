"""Read a text table that has a row for each frame. Each format finds its header, and says here what its columns are."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice, takewhile
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ...options import Options
from ..computed import computed_labels
from ..limits import MOST_FRAMES, MOST_SAMPLES, check_size, check_whole, distinct_labels, mark_gaps, no_markers
from ..take import Take
from .frame_times import frames_at_times
from .text_lines import NO_VALUE, NUMBER_START, cell_at, number_or_nan, numbered_lines, parse_number, raw_cells

LARGEST_FRAME_NUMBER = 1 << 31  # what is beyond 32 bits is no frame's number
LARGEST_VALUE = 1e30  # larger ones are clipped, so that they fit in float32
GROUPED_NUMBER = re.compile(r"-?\d{1,3}[.,'\s]\d{3}[.,]")
COMMENT = re.compile(r"""[ "]*#(?![A-Z/0]+[!?]|N/A)""")  # a spreadsheet's errors, such as #N/A and #REF!, are none


@dataclass(frozen=True, eq=False)
class TableColumns:
    """Where a table's frames are, and which of its columns are read."""

    separator: str
    header_line: int  # the number of the line that the frames follow, perhaps after further headings such as units
    width: int  # the count of cells in a full row
    groups: Sequence[Sequence[int]]  # the columns of each point's X, Y and Z, or of each rotation
    frame: int | None = None  # the column of the frames' numbers
    time: int | None = None
    promised_frames: int = 0  # as many as the header states
    miscount: int = 0  # frames by which the format's promises can be too high
    may_end_in_group: bool = False  # whether a short row may stop between a point's coordinates
    end: re.Pattern[str] | None = None  # a line that starts so begins another table

    @cached_property
    def values(self) -> list[int]:
        return [column for group in self.groups for column in group]

    @cached_property
    def within_groups(self) -> set[int]:
        return {column for group in self.groups for column in sorted(group)[1:]}


@dataclass(frozen=True, eq=False)
class FrameRows:
    """R rows of a table, which span F frames. A frame that the rows skip is a gap."""

    values: Array  # (F, C) float32, the columns of all groups side by side; NaN where a cell is empty
    frames: Array  # (R,) each row's index among the frames
    times: Array  # (R,) as the table has them, or NaN
    first_number: int  # the first row's frame number
    step: int  # between the frames' numbers; above one in a thinned file that kept its numbers
    is_cut_off: bool
    promised_frames: int

    @property
    def points(self) -> Array:
        """(F, N, 3) the values, if all groups are points."""
        return self.values.reshape(len(self.values), self.values.shape[1] // 3, 3)


def read_rows(path: Path, columns: TableColumns) -> FrameRows:
    """Return the whole rows. They are counted first, so that a table beyond the limits is refused unparsed."""
    point_count = len(columns.groups)
    check_size(path, 0, point_count)
    most_rows = min(MOST_FRAMES, MOST_SAMPLES // max(point_count, 1))
    row_count = sum(1 for _ in islice(_frame_lines(path, columns), most_rows + 1))
    check_size(path, row_count, point_count, at_least=True)

    values = np.empty((row_count, len(columns.values)), np.float32)
    numbers = np.empty(row_count, np.int64)
    times = np.empty(row_count)
    held = 0
    for line_number, line in islice(_frame_lines(path, columns), row_count):
        cells = raw_cells(line, columns.separator)
        if not line.endswith("\n") and not _is_whole_last_row(cells, columns, held):
            break
        values[held] = _row_values(path, cells, columns, line_number)
        numbers[held] = held + 1 if columns.frame is None else _frame_number(path, cells, columns.frame, line_number)
        times[held] = math.nan if columns.time is None else number_or_nan(cell_at(cells, columns.time))
        held += 1
    if not held:
        raise no_markers(path)
    return _on_frames(path, columns, values[:held], numbers[:held], times[:held], ends_within_row=held < row_count)


def take_of_rows(
    path: Path,
    rows: FrameRows,
    labels: Sequence[str],
    points: Array,
    rate: float,
    units: str,
    declared_computed: Collection[str] = (),
) -> Take:
    """Return the take of the (F, N, 3) points that a format has made of its rows, which `check_rows` has passed."""
    distinct = distinct_labels(labels, len(labels))
    computed = computed_labels(distinct, set(declared_computed), np.ones(len(distinct), bool))
    return Take(path.name, distinct, points, rate, units, max(1, rows.first_number), computed)


def check_rows(path: Path, rows: FrameRows, points: Array, options: Options) -> None:
    """Mark the gaps in the rows' (F, N, 3) points. Refuse a table that has nothing else, or that is cut off."""
    mark_gaps(points)
    if not np.isfinite(points).any():
        raise no_markers(path)
    if rows.is_cut_off:
        check_whole(path, len(points), rows.promised_frames if rows.promised_frames > len(points) else None, options)


def _frame_lines(path: Path, columns: TableColumns) -> Iterator[tuple[int, str]]:
    lines: Iterator[tuple[int, str]]
    lines = (each for each in numbered_lines(path, columns.header_line) if not COMMENT.match(each[1]))
    if end := columns.end:
        lines = takewhile(lambda each: not end.match(each[1]), lines)
    return dropwhile(lambda each: _is_heading(raw_cells(each[1], columns.separator), columns), lines)


def _is_heading(cells: Sequence[str], columns: TableColumns) -> bool:
    """Say whether a row above the first frame names something, such as axes or units."""
    leading = [cell_at(cells, column) for column in (columns.frame, columns.time) if column is not None]
    if any(map(NUMBER_START.match, leading)):
        return False
    if columns.frame is not None:
        return True
    values = [cell_at(cells, column).strip().lower() for column in columns.values]
    is_frame_of_gaps = columns.time is None and NO_VALUE.issuperset(values)
    return not (is_frame_of_gaps or any(map(NUMBER_START.match, values)))


def _is_whole_last_row(cells: Sequence[str], columns: TableColumns, rows_before: int) -> bool:
    """A spreadsheet does not end its last line. That line is full, and it is the last that the header promised."""
    return len(cells) >= columns.width and columns.promised_frames <= rows_before + 1


def _row_values(path: Path, cells: list[str], columns: TableColumns, line: int) -> Array:
    """Return the values of the groups' columns, with NaN where the row has none."""
    padded = cells + [""] * (columns.width - len(cells))
    picked = [padded[column] for column in columns.values]
    try:
        values = [float(cell) if cell else math.nan for cell in picked]  # the usual row, three times as fast
    except ValueError:
        try:
            values = [parse_number(cell) for cell in picked]
        except ValueError as error:
            is_grouped = GROUPED_NUMBER.match(str(error))
            advice = "groups its thousands; save it without that" if is_grouped else "is no number; mend or clear it"
            raise FleshoutError(f"{path} has {error} in line {line}, which {advice}.") from None
    if len(cells) != columns.width and _is_misaligned(cells, columns):
        counts = f"{len(cells)} values in line {line}, for {columns.width} columns"
        raise FleshoutError(f"{path} has {counts}; mend that row.")
    return np.clip(values, -LARGEST_VALUE, LARGEST_VALUE)


def _is_misaligned(cells: Sequence[str], columns: TableColumns) -> bool:
    """Say whether a row of another length than the header's may have its values in the wrong columns."""
    if columns.separator == " ":  # nothing then says which markers a short row lacks
        return True
    has_surplus = any(cell.strip().lower() not in NO_VALUE for cell in cells[columns.width :])
    ends_in_group = len(cells) in columns.within_groups and bool(cells[-1].strip())
    return has_surplus or (ends_in_group and not columns.may_end_in_group)


def _frame_number(path: Path, cells: Sequence[str], column: int, line: int) -> int:
    number = number_or_nan(cell_at(cells, column))
    if not abs(number) < LARGEST_FRAME_NUMBER:
        raise FleshoutError(f"{path} has no frame number in line {line}; give it one, or delete the row.")
    return int(number)


def _on_frames(
    path: Path, columns: TableColumns, values: Array, numbers: Array, times: Array, ends_within_row: bool
) -> FrameRows:
    """Put the (R, C) values on their frames, by the rows' (R,) numbers, or by their times if they have only those."""
    step = _frame_step(path, numbers)
    frames = (numbers - numbers[0]) // step
    if columns.frame is None:
        frames = frames_at_times(path, times)
    frame_count = int(frames[-1]) + 1
    check_size(path, frame_count, len(columns.groups))
    if frame_count > len(values):
        spread = np.full((frame_count, values.shape[1]), np.nan, np.float32)
        spread[frames] = values
        values = spread
    is_cut_off = ends_within_row or columns.promised_frames > frame_count + columns.miscount
    return FrameRows(values, frames, times, int(numbers[0]), step, is_cut_off, columns.promised_frames)


def _frame_step(path: Path, numbers: Array) -> int:
    steps = np.diff(numbers)
    backwards = np.flatnonzero(steps < 1)
    if backwards.size:
        pair = f"{numbers[backwards[0] + 1]} after {numbers[backwards[0]]}"
        raise FleshoutError(f"{path} has frame {pair}; put its rows in order, with each frame once.")
    return int(np.gcd.reduce(steps)) or 1
