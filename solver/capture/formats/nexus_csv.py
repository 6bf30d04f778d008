"""The text that Vicon Nexus exports.

A file is a series of sections, such as Events, Devices and Trajectories. Each has a row for its title and one for its
rate, and then a table. That of the trajectories has rows of labels, axes and units, and then a row for each frame.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path

from ...errors import FleshoutError, listed
from ...options import Options
from ..limits import NoMarkers, chosen_rate
from ..take import EventDetails, Notes, Take, unit_named
from . import Likeness, TakeFormat
from .axis_columns import PointColumns, axis_columns, is_unit, named_from_above, with_units_from
from .frame_rows import TableColumns, check_rows, read_rows, take_of_rows
from .text_lines import (
    BETWEEN_CELLS,
    ROW_START,
    cell_at,
    cells_of,
    head_of,
    number_or_nan,
    numbered_lines,
    separator_in,
    word_key,
)

ROWS_TO_UNITS = 2  # beneath the axes, within which the units are looked for
TITLES = "trajectories|events|devices|model outputs|joints|segments|objects|gait cycle parameters|analysis|analog"
SECTION = re.compile(rf"""[ "']*(?P<title>{TITLES})[\s"',;|]*$""", re.I)
ANY_TITLE = re.compile(r"""[ "']*[a-z][a-z ]*+[\s"',;|]*$""", re.I)
RATE_ROW = re.compile(r"""[ "']*(?P<rate>\d+(?:[.,]\d+)?)[\s"',;|]*+(hz)?[\s"',;|]*$""", re.I)
SUBJECT_ROW = re.compile(rf"{ROW_START}subject{BETWEEN_CELLS}context", re.I)
AXIS_ROW = re.compile(rf"{ROW_START}(frame|field) ?#?{BETWEEN_CELLS}(sub ?frame|x\b)", re.I)


def read_nexus(path: Path, options: Options | None = None) -> Take:
    """Read the trajectories and the events. Velocities, accelerations and the other sections are left out."""
    options = options or Options()
    head = head_of(path, after=_trajectories_line(path))
    columns, points = _trajectory_columns(path, head)
    rows = read_rows(path, columns)
    check_rows(path, rows, rows.points, options)

    rate_row = RATE_ROW.match(next(iter(head.values())))
    stated_rate = number_or_nan(rate_row["rate"]) / rows.step if rate_row else math.nan
    rate = chosen_rate(path, [stated_rate], options)
    take = take_of_rows(path, rows, [point.name for point in points], rows.points, rate, unit_named(points[0].unit))
    stretch = stated_rate / rate if stated_rate > 0 else 1  # which keeps events on their frames at another rate
    return replace(take, notes=_events(path, columns.separator, stretch))


def nexus_likeness(lines: Sequence[str]) -> Likeness:
    for title, following in pairwise(lines):
        if SECTION.match(title) and (RATE_ROW.match(following) or SUBJECT_ROW.match(following)):
            return Likeness.SIGNATURE
    return Likeness.NONE


def _trajectories_line(path: Path) -> int:
    """Return the number of the line with that section's title."""
    others: dict[str, None] = {}  # an ordered set
    for number, line in numbered_lines(path):
        if section := SECTION.match(line):
            if section["title"].lower() == "trajectories":
                return number
            others[section["title"].title()] = None
    raise NoMarkers(f"{path} has {listed(others)} but no Trajectories; export it from Nexus with its trajectories.")


def _trajectory_columns(path: Path, head: dict[int, str]) -> tuple[TableColumns, list[PointColumns]]:
    """Return the table that starts in `head`, and its positions."""
    lines = list(takewhile(lambda line: not SECTION.match(line), head.values()))
    separator = separator_in(lines, AXIS_ROW)
    if separator is None or AXIS_ROW.match(lines[0]):
        raise FleshoutError(f"{path} has no rows of labels and axes under Trajectories; export it from Nexus again.")
    if separator == " ":
        raise FleshoutError(f"{path} has only spaces between its cells; export it with commas or tabs.")
    index = next(index for index, line in enumerate(lines) if AXIS_ROW.match(line))
    rows = [cells_of(line, separator) for line in lines[: index + 1 + ROWS_TO_UNITS]]
    axes = rows[index]
    points = [point for point in axis_columns(axes) if not point.name]
    # People put notes between the rows, so the labels are in the row that has the most different ones.
    names = max(rows[:index], key=lambda row: len({point.name for point in named_from_above(points, row)} - {""}))
    units = next((row for row in rows[index + 1 :] if any(map(is_unit, row))), [])
    points = with_units_from(named_from_above(points, names), units)
    points = [point for point in points if point.is_position]
    if not points:
        raise FleshoutError(f"{path} lacks a position's X, Y or Z among its Trajectories; export it from Nexus again.")
    groups = [point.columns for point in points]
    frame = next(column for column, cell in enumerate(axes) if cell)
    return TableColumns(separator, list(head)[index], max(len(axes), len(names)), groups, frame, end=ANY_TITLE), points


def _events(path: Path, separator: str, stretch: float) -> Notes:
    """Return the rows of the section Events that have a time, which is multiplied by `stretch`."""
    events = []
    headings: list[str] = []
    is_in_section = False
    for _, line in numbered_lines(path):
        if section := SECTION.match(line):
            is_in_section = section["title"].lower() == "events"
        elif is_in_section and SUBJECT_ROW.match(line):
            headings = [word_key(cell) for cell in cells_of(line, separator)]
        elif is_in_section:
            cells = cells_of(line, separator)
            event = {heading: cell_at(cells, column) for column, heading in enumerate(headings)}
            if math.isfinite(seconds := number_or_nan(event.get("times", ""))):
                details = EventDetails(event.get("context", ""), event.get("subject", ""), event.get("description", ""))
                events.append(((seconds * stretch, details.name_of(event.get("name", ""))), details))
    events.sort()
    return Notes(tuple(event for event, _ in events), event_details=tuple(details for _, details in events))


FORMAT = TakeFormat("Nexus CSV", ".csv", read_nexus, likeness=nexus_likeness)
