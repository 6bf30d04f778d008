"""A batch's index, as CSV and as a page: what failed, then the worst fits."""

import csv
import os
from collections import Counter
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...solver.reports.report import POOR_ERROR
from ...solver.storage.drafts import replacing
from .folder import Item

INDEX_TABLE = "index.csv"
INDEX_PAGE = "index.html"
FIGURES = ("mean_error_mm", "worst_frame", "subject", "layout", "frames", "rate", "height_m", "mass_kg")
STATUSES = ("failed", "done", "waiting")  # in the index's order
HEADINGS = ("Three moments, and the worst", "Marker error", "Take", "Notes")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STYLE = """
body { font: 14px/1.4 system-ui, sans-serif; color: #222; margin: 1.5em } table { border-collapse: collapse }
th { text-align: left; color: #555; font-weight: 500 } td, th { padding: .4em 1.2em .4em 0; vertical-align: top }
tr { border-bottom: 1px solid #ddd } img { display: block } a { color: #2f6fb3 } .bad { color: #b3400f }
.error { font-size: 1.3em; white-space: nowrap } td:last-child { max-width: 36em }
"""


@dataclass(frozen=True)
class Row:
    """One performer of a take, or a take that has none yet."""

    item: Item
    status: str  # one of STATUSES
    figures: dict[str, Any] = field(default_factory=dict)  # by their names in FIGURES
    outputs: list[Path] = field(default_factory=list)
    performer: str = ""  # the shared file, if the take was not calibrated alone
    notes: list[str] = field(default_factory=list)


def write_index(out: Path, rows: list[Row]) -> Path:
    """Write the table and the page into the output folder, and return the page's path."""
    rows = sorted(rows, key=lambda row: (STATUSES.index(row.status), -row.figures.get("mean_error_mm", 0)))
    with replacing(out / INDEX_TABLE) as draft:
        _write_table(draft, out, rows)
    with replacing(out / INDEX_PAGE) as draft:
        draft.write_text(_page(out, rows), "utf-8", "replace")
    return out / INDEX_PAGE


def _write_table(path: Path, out: Path, rows: list[Row]) -> None:
    # The byte order mark tells a spreadsheet that the text is UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(("take", "status", *FIGURES, "performer", "outputs", "notes"))
        for row in rows:
            outputs = "; ".join(output.relative_to(out).as_posix() for output in row.outputs)
            figures = [row.figures.get(name) for name in FIGURES]
            cells = (row.item.name, row.status, *figures, row.performer, outputs, " ".join(row.notes))
            table.writerow(map(_as_plain_text, cells))


def _as_plain_text(value: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return value


def _page(out: Path, rows: list[Row]) -> str:
    title = escape(out.resolve().name)
    status_of = {row.item: row.status for row in rows}
    counts = Counter(status_of.values())
    summary = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
    headings = "".join(f"<th>{heading}</th>" for heading in HEADINGS)
    table_rows = "\n".join(_solved_row(out, row) if row.figures else _unsolved_row(row) for row in rows)
    return (
        '<!doctype html>\n<html lang="en">'
        f'<head><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style></head>'
        f"<body><h1>{title}</h1><p>{summary}. The worst fits come first.</p>"
        f"<table><tr>{headings}</tr>\n{table_rows}</table></body></html>\n"
    )


def _unsolved_row(row: Row) -> str:
    status = f'<td class="error bad">{row.status}</td>'
    return f"<tr><td></td>{status}<td><b>{escape(row.item.name)}</b></td>{_notes_cell(row)}</tr>"


def _solved_row(out: Path, row: Row) -> str:
    report = _address(out, row.item.report(".html"))
    thumbnail = _address(out, row.item.report(".png"))
    error = row.figures["mean_error_mm"]
    error_classes = "error bad" if error > POOR_ERROR else "error"
    links = [f'<a href="{report}">report</a>']
    for path in row.outputs:
        format_name = path.name.removeprefix(f"{Path(row.item.stem).name}.")
        links.append(f'<a href="{_address(out, path)}">{format_name}</a>')
    about = [
        f"<b>{escape(row.item.name)}</b>",
        escape(_take_line(row)),
        escape(_performer_line(row)),
        " · ".join(links),
    ]
    return (
        f'<tr><td><a href="{report}"><img src="{thumbnail}" alt="" loading="lazy"></a></td>'
        f'<td class="{error_classes}">{error:.1f} mm</td>'
        f"<td>{'<br>'.join(about)}</td>{_notes_cell(row)}</tr>"
    )


def _take_line(row: Row) -> str:
    rate = row.figures["rate"]
    return f"{row.figures['frames'] / rate:.1f} s at {rate:g} Hz, {row.figures['layout']} layout"


def _performer_line(row: Row) -> str:
    parts = [row.figures["subject"], f"{row.figures['height_m']:.2f} m", f"{row.figures['mass_kg']:.0f} kg"]
    if row.performer:
        parts.append(f"performer {Path(row.performer).name}")
    return ", ".join(part for part in parts if part)


def _notes_cell(row: Row) -> str:
    notes = "<br>".join(map(escape, row.notes))
    return f'<td class="bad">{notes}</td>'


def _address(out: Path, path: Path) -> str:
    """Return the link from the page to a file, whose name need not be valid text."""
    return quote(os.fsencode(path.relative_to(out).as_posix()))
