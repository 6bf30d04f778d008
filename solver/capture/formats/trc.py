"""TRC files, as OpenSim, Cortex and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError, counted
from ...options import Options
from ...storage.drafts import replacing
from ...storage.versioned_files import reading
from ..computed import computed_labels
from ..limits import analog_warnings, check_size, check_whole, chosen_rate, distinct_labels, no_markers, with_gaps
from ..take import Take, unit_named
from . import TakeFormat

HEADER_LINES, LONGEST_LINE = 60, 1 << 20
COLUMNS_START = re.compile(r"""[\s"']*frame\s?#?["']?( *[\t,;|]| )[ "']*time""", re.I)
NO_VALUE = {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "-", "1.#qnan", "-1.#ind"}


def read_trc(path: Path, options: Options | None = None) -> Take:
    options = options or Options()
    with reading(path, "TRC", csv.Error):
        check_size(path, 0, 0)
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
        with path.open(encoding=encoding, errors="backslashreplace") as file:
            header, labels, separator, line = _header(path, file)
            promised = int(np.nan_to_num(_stated(header, "numframes"), posinf=0, neginf=0))
            unended: list[str] = []
            rows, stamps = _rows(path, _ended(file, unended), separator, line + 1, len(labels))
    # A last line without an end is a spreadsheet's if it is full and the last that was promised, and else cut off.
    whole = bool(unended) and len(next(_cells(iter(unended), separator))) >= 2 + 3 * len(labels)
    if whole and promised <= len(rows) + 1:
        last = _rows(path, iter(unended), separator, line + len(rows) + 2, len(labels))
        rows, stamps, unended = np.r_[rows, last[0]], np.r_[stamps, last[1]], []
    if not np.isfinite(with_gaps(rows)).any():
        raise no_markers(path)
    numbers, times = stamps[:, 0].astype(np.int64), stamps[:, 1]
    if (backwards := np.flatnonzero(np.diff(numbers) < 1)).size:
        pair = f"{numbers[backwards[0] + 1]} after {numbers[backwards[0]]}"
        raise FleshoutError(f"{path} has frame {pair}; put its rows in order, with each frame once.")
    step = int(np.gcd.reduce(np.diff(numbers))) or 1  # a file that was thinned may keep its frames' numbers
    slots = (numbers - numbers[0]) // step
    check_size(path, count := int(slots[-1]) + 1, len(labels))
    if unended or promised > count + 1:  # some count their header too
        check_whole(path, count, max(promised, count + 1), options)
    points = np.full((count, len(labels), 3), np.nan, np.float32)
    points[slots] = rows
    timed = (numbers[-1] - numbers[0]) / step / span if (span := float(times[-1] - times[0])) > 0 else 0
    rate = chosen_rate(path, [timed * (step > 1), _stated(header, "datarate"), round(timed, 2)], options)
    computed = computed_labels(labels, set(), np.ones(len(labels), bool))
    return Take(path.name, labels, points, rate, unit_named(header.get("units", "")), max(1, int(numbers[0])), computed)


def _header(path: Path, file: IO[str]) -> tuple[dict[str, str], tuple[str, ...], str, int]:
    """Its entries by names in lower case, the labels, the separator, and how many lines it has."""
    lines = []
    for line in islice(_lines(file), HEADER_LINES):
        lines.append(line)
        if found := COLUMNS_START.match(line):
            break
    else:
        raise FleshoutError(
            f"{path} has no row that starts with Frame# and Time, so it is no TRC file; export it again."
        )
    *above, names = (row for line in lines if any(row := next(_cells(iter([line]), found[1][-1]), [])))
    header: dict[str, str] = {}
    for keys, values in pairwise(above):
        entries = {re.sub("[^a-z]", "", key.lower()): value for key, value in zip(keys, values)}
        header = entries if {"datarate", "numframes", "units"} & set(entries) else header
    names = names[[name.lower()[:4] for name in names].index("time") + 1 :]
    while names and not names[-1]:
        names.pop()
    labels = names[::3] if not any(names[1::3] + names[2::3]) else list(filter(None, names))
    check_size(path, 0, len(labels))
    return header, distinct_labels(labels, len(labels)), found[1][-1], len(lines)


def _lines(file: IO[str]) -> Iterator[str]:
    return iter(lambda: file.readline(LONGEST_LINE), "")


def _cells(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    rows = map(str.split, lines) if separator == " " else csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def _ended(file: IO[str], unended: list[str]) -> Iterator[str]:
    """Its lines, but for a last one that has values and no end, which is put aside."""
    for line in _lines(file):
        if line.endswith("\n") or not any(map(str.isdigit, line)):
            yield line
        else:
            unended.append(line)


def _rows(path: Path, lines: Iterator[str], separator: str, first_line: int, count: int) -> tuple[Array, Array]:
    """(F, N, 3) points, and (F, 2) each frame's number and time."""
    rows, stamps, width = list[Array](), list[list[float]](), 2 + 3 * count
    for line, cells in enumerate(_cells(lines, separator), first_line):
        if not any(cells) or cells[0].startswith("#") or (not rows and not any(c[:1].isdigit() for c in cells[:2])):
            continue  # blank, a comment, or the row of X1, Y1 and Z1
        row = np.full(width, np.nan)
        try:
            row[: len(cells)] = [_number(cell) for cell in cells[:width]]
        except ValueError as error:
            raise FleshoutError(f"{path} has {error} in line {line}, which is no number; mend or clear it.") from None
        ragged = separator == " " and len(cells) != width  # with spaces, nothing says which markers a short row lacks
        if ragged or any(cell.lower() not in NO_VALUE for cell in cells[width:]):
            raise FleshoutError(f"{path} has {len(cells)} values in line {line}, for {count} labels; mend that row.")
        if not abs(row[0]) < 1 << 31:
            raise FleshoutError(f"{path} has no frame number in line {line}; give it one, or delete the row.")
        rows.append(row[2:].clip(-1e30, 1e30).astype(np.float32))
        stamps.append(row[:2].tolist())
        if not len(rows) % 10_000:
            check_size(path, len(rows), count)
    return np.array(rows, np.float32).reshape(len(rows), count, 3), np.reshape(stamps, (-1, 2))


def _number(cell: str) -> float:
    """A comma is a decimal one, as no capture software groups thousands."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        if cell.lower() in NO_VALUE:
            return np.nan
        raise ValueError(cell[:20]) from None


def _stated(header: dict[str, str], name: str) -> float:
    try:
        return _number(header.get(name, ""))
    except ValueError:
        return np.nan


def write_trc(take: Take, path: Path) -> list[str]:
    """Write the markers, and return warnings of what the file does not hold.

    A gap is NaN, because OpenSim refuses a row that ends in empty cells. Computed points are left out, because nothing
    could tell them from markers again.
    """
    whole = take
    take = take.select(tuple(label for label in take.labels if label not in take.computed) or take.labels)
    count, rate = len(take.points), f"{take.rate:.7g}"
    header = {"DataRate": rate, "CameraRate": rate, "NumFrames": count, "NumMarkers": len(take.labels)}
    header |= {
        "Units": take.units,
        "OrigDataRate": rate,
        "OrigDataStartFrame": take.first_frame,
        "OrigNumFrames": count,
    }
    coordinates = "\t".join(["%.7g"] * 3 * len(take.labels))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerows([["PathFileType", 4, "(X/Y/Z)", path.name], header, header.values()])
        table.writerow(["Frame#", "Time", *(cell for label in take.labels for cell in (label, "", ""))])
        table.writerows([["", "", *(f"{axis}{n + 1}" for n in range(len(take.labels)) for axis in "XYZ")], []])
        for frame, points in enumerate(take.points, take.first_frame):
            values = (coordinates % tuple(points.ravel().tolist())).replace("nan", "NaN")
            file.write(f"{frame}\t{(frame - 1) / take.rate:.6f}\t{values}\n")
    return _warnings(whole, len(whole.labels) - len(take.labels), path.name)


def _warnings(take: Take, computed: int, name: str) -> list[str]:
    counts = {"computed point": computed, "event": len(take.notes.events)}
    lost = [counted(count, thing) for thing, count in counts.items() if count]
    if take.notes.timecode:
        lost.append("the timecode")
    warnings = []
    if lost:
        warnings.append(f"{name} leaves out {' and '.join(lost)}, for which TRC has no place; a .c3d has.")
    return warnings + analog_warnings(take, name)


# A spreadsheet saves a TRC under one of the other suffixes.
FORMAT = TakeFormat("TRC", ".trc", read_trc, write_trc, other_suffixes=(".csv", ".tsv", ".txt"))
