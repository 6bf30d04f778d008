"""A table that names its columns after points and axes, as scripts and spreadsheets write it.

It may have a column of frames and one of times. Other columns, such as confidences and velocities, are left out.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import FleshoutError, listed
from ...options import Options
from ..limits import MOST_POINTS, NoMarkers, chosen_rate, mark_placeholders
from ..recognition import FEWEST_MARKERS
from ..take import Take, unit_named
from . import Likeness, TakeFormat
from .axis_columns import PointColumns, axis_columns, is_unit, named_from_above, with_units_from
from .frame_rows import FrameRows, TableColumns, check_rows, read_rows, take_of_rows
from .frame_times import timed_rate
from .text_lines import NUMBER_START, SEPARATORS, cell_at, cells_of, head_of, word_key

FRAME_HEADING = re.compile(r"(frames?|field|sample)(no|nr|num|number|id|idx|index|count)?|fnum")
TIME_HEADING = re.compile(
    r"(?:elapsed)?(?:time(?:stamps?)?|t|(?=sec))(?:in)?(?P<unit>|s|secs?|seconds|ms|msec|millis\w*)"
)
SLOWEST_TIMED_RATE = 5  # times that give less are no seconds, but milliseconds or a count
MOST_SEARCHED = 1 << 20  # characters, which hold the headings of as many points as a take may have
MOST_COLUMNS = 8 * MOST_POINTS  # a line with more cells is prose or data
FEWEST_BARE_COLUMNS = 3 * FEWEST_MARKERS  # of a table without headings that may be meant as a take
DERIVED_NAME = re.compile(r"(.+)[ _.][varfm]", re.I)  # a velocity, acceleration, rotation, force or moment
WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
OTHER_QUANTITY = re.compile(
    r"vel|velocity|speed|acc|accel|acceleration|accelerometer|gyr|gyro|gyroscope|mag|magnetometer|rot|rotation|angles?"
    r"|orientation|euler|quat|force|moment|torque|power|cop|grf|err|error|std",
    re.I,
)
HOW_TO_NAME = "name its columns as in LKNE_x, LKNE_y and LKNE_z"


@dataclass(frozen=True)
class _Headings:
    index: int  # of the line that has the axes
    separator: str
    rows: list[list[str]]  # that line's cells, and those of any rows of names and units
    points: list[PointColumns]


def read_plain_table(path: Path, options: Options | None = None) -> Take:
    """Read every point that has three columns. The rate comes from the times."""
    options = options or Options()
    head = head_of(path)
    headings = _find_headings(list(head.values()), "xyz")
    if headings is None:
        raise _no_points(path, list(head.values()))
    keys = _column_keys(headings.rows)
    time = _first_column(keys, TIME_HEADING)
    groups = [point.columns for point in headings.points]
    header_line = list(head)[headings.index]
    columns = TableColumns(headings.separator, header_line, len(keys), groups, _first_column(keys, FRAME_HEADING), time)
    units = _units(path, headings.points)

    rows = read_rows(path, columns)
    mark_placeholders(rows.points)
    check_rows(path, rows, rows.points, options)
    rate = chosen_rate(path, [] if time is None else _rates_of_times(rows, keys[time]), options)
    return take_of_rows(path, rows, [point.name for point in headings.points], rows.points, rate, units)


def plain_likeness(lines: Sequence[str]) -> Likeness:
    """Most tables with a few triples of columns come from force plates and other sensors."""
    if headings := _find_headings(lines, "xyz"):
        later_rows = (cells_of(line, headings.separator) for line in lines[headings.index + 1 :])
        has_numbers = any(sum(bool(NUMBER_START.match(cell)) for cell in row) >= 3 for row in later_rows)
        return Likeness.COLUMNS if has_numbers and len(headings.points) >= FEWEST_MARKERS else Likeness.FAINT
    return Likeness.FAINT if _is_flat(lines) or _is_bare(lines) else Likeness.NONE


def _find_headings(lines: Sequence[str], axes: str) -> _Headings | None:
    """Return the line and the separator that show the most positions."""
    best = None
    searched = 0
    for index, line in enumerate(lines):
        if not all(axis in line.lower() for axis in axes):
            continue
        searched += len(line)
        if searched > MOST_SEARCHED:
            break
        for separator in filter(line.__contains__, SEPARATORS):
            headings = _headings_at(lines, index, separator, axes)
            if len(headings.points) > (len(best.points) if best else 0):
                best = headings
    return best


def _headings_at(lines: Sequence[str], index: int, separator: str, axes: str) -> _Headings:
    """Return the headings, if that line has the axes. A row of units may be beside it, and one of names above."""
    rows = [cells_of(lines[index].lstrip("#%"), separator)]
    points = axis_columns(rows[0], axes) if len(rows[0]) <= MOST_COLUMNS else []
    if not points:
        return _Headings(index, separator, rows, points)
    above = [cells_of(line, separator) for line in lines[max(index - 2, 0) : index]]
    below = [cells_of(line, separator) for line in lines[index + 1 : index + 2]]
    for row in (*below, *above[-1:]):
        if all(is_unit(cell_at(row, point.columns[0])) for point in points):
            points = with_units_from(points, row)
            rows.append(row)
    above = [row for row in above if row not in rows]
    if above and all(not point.name or point.name.isdigit() for point in points):
        named = named_from_above(points, above[-1])
        if 2 * sum(bool(point.name) for point in named) > len(named):  # a title fills one cell
            points = named
            rows.insert(1, above[-1])
    names = {point.name for point in points}
    positions = [point for point in points if point.is_position and not _is_other_quantity(point.name, names)]
    return _Headings(index, separator, rows, positions)


def _is_other_quantity(name: str, names: set[str]) -> bool:
    """Say whether a word in the name shows that it is no position. So do LKNE_vx beside LKNE_x, and a plate's Fx."""
    if any(map(OTHER_QUANTITY.fullmatch, WORD.findall(name.rpartition(":")[2]))):
        return True
    match = DERIVED_NAME.fullmatch(name)
    return match[1] in names if match else name in ("F", "M")


def _column_keys(rows: Sequence[list[str]]) -> list[str]:
    """Return the `word_key` of all that stands over each column, such as timems for Time over (ms)."""
    width = max(map(len, rows))
    return ["".join(dict.fromkeys(word_key(cell_at(row, column)) for row in rows)) for column in range(width)]


def _first_column(keys: Sequence[str], heading: re.Pattern[str]) -> int | None:
    return next((column for column, key in enumerate(keys) if heading.fullmatch(key)), None)


def _units(path: Path, points: Sequence[PointColumns]) -> str:
    units = sorted({unit_named(point.unit) for point in points} - {""})
    if len(units) > 1:
        raise FleshoutError(f"{path} has points in several units ({listed(units)}); give them all in one.")
    return units[0] if units else ""


def _rates_of_times(rows: FrameRows, time_key: str) -> list[float]:
    is_in_milliseconds = re.search("(ms|msec|millis.*)$", time_key) and not time_key.endswith("stamps")
    rate = timed_rate(rows.frames, rows.times / 1000 if is_in_milliseconds else rows.times)
    return [rate] if rate >= SLOWEST_TIMED_RATE else []


def _is_flat(lines: Sequence[str]) -> bool:
    headings = _find_headings(lines, "xy")
    return headings is not None and len(headings.points) > 1


def _is_bare(lines: Sequence[str]) -> bool:
    """Say whether the file starts with a wide row of numbers."""
    numbers = [cell for cell in re.split(r'[\s,;|"]+', lines[0] if lines else "") if NUMBER_START.match(cell)]
    return len(numbers) >= FEWEST_BARE_COLUMNS


def _no_points(path: Path, lines: Sequence[str]) -> NoMarkers:
    if _is_flat(lines):
        return NoMarkers(f"{path} has X and Y but no Z, so its points are in a picture; give 3D points, or the video.")
    return NoMarkers(f"{path} has no header to say what its columns are; export it with its header, or {HOW_TO_NAME}.")


FORMAT = TakeFormat("plain CSV", ".csv", read_plain_table, likeness=plain_likeness)
