"""A batch's index, as CSV and as a page: what failed, then the worst fits."""

import csv
import os
from collections import Counter
from dataclasses import dataclass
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
STATUSES = ("failed", "done", "waiting")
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
    figures: dict[str, Any]
    outputs: list[Path]
    performer: str  # the shared file, if the take was not calibrated alone
    notes: list[str]


def write_index(out: Path, rows: list[Row]) -> Path:
    """Returns the page."""
    rows = sorted(rows, key=lambda row: (STATUSES.index(row.status), -row.figures.get("mean_error_mm", 0)))
    with (
        replacing(out / INDEX_TABLE) as draft,
        draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(("take", "status", *FIGURES, "performer", "outputs", "notes"))
        for row in rows:
            outputs = "; ".join(path.relative_to(out).as_posix() for path in row.outputs)
            figures = [row.figures.get(name) for name in FIGURES]
            table.writerow(
                map(_cell, (row.item.name, row.status, *figures, row.performer, outputs, " ".join(row.notes)))
            )
    counts = Counter(status for _, status in {(row.item, row.status) for row in rows})
    title, summary = (
        escape(out.resolve().name),
        ", ".join(f"{counts[name]} {name}" for name in STATUSES if counts[name]),
    )
    heads = "".join(f"<th>{head}</th>" for head in ("Three moments, and the worst", "Marker error", "Take", "Notes"))
    with replacing(out / INDEX_PAGE) as draft:
        head = (
            f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>'
        )
        table_rows = "\n".join(_page_row(out, row) for row in rows)
        page = (
            f"<h1>{title}</h1><p>{summary}. The worst fits come first.</p><table><tr>{heads}</tr>\n{table_rows}</table>"
        )
        draft.write_text(f"{head}</head><body>{page}</body></html>\n", "utf-8", "replace")
    return out / INDEX_PAGE


def _cell(value: object) -> object:
    """A spreadsheet would run a name that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def _page_row(out: Path, row: Row) -> str:
    def address(path: Path) -> str:
        return quote(os.fsencode(path.relative_to(out).as_posix()))

    name, notes, found = escape(row.item.name), "<br>".join(map(escape, row.notes)), row.figures
    if not found:
        status = f'<td class="error bad">{row.status}</td>'
        return f'<tr><td></td>{status}<td><b>{name}</b></td><td class="bad">{notes}</td></tr>'
    report, error = address(row.item.report(".html")), found["mean_error_mm"]
    who = [found["subject"], f"{found['height_m']:.2f} m", f"{found['mass_kg']:.0f} kg"]
    who += [f"performer {Path(row.performer).name}"] * bool(row.performer)
    links = [
        f'<a href="{address(path)}">{path.name.removeprefix(Path(row.item.stem).name)[1:]}</a>' for path in row.outputs
    ]
    about = [
        f"<b>{name}</b>",
        escape(f"{found['frames'] / found['rate']:.1f} s at {found['rate']:g} Hz, {found['layout']} layout"),
        escape(", ".join(filter(None, who))),
        " · ".join([f'<a href="{report}">report</a>', *links]),
    ]
    cells = (
        f'<td><a href="{report}"><img src="{address(row.item.report(".png"))}" alt="" loading="lazy"></a></td>',
        f'<td class="error{" bad" * (error > POOR_ERROR)}">{error:.1f} mm</td>',
        f'<td>{"<br>".join(about)}</td><td class="bad">{notes}</td>',
    )
    return f"<tr>{''.join(cells)}</tr>"
