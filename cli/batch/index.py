"""A batch's index, as CSV and as a page: what failed, what is doubtful, and then the worst fits."""

import csv
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...solver.capture.layout import KEYPOINTS
from ...solver.declarations import Evidence
from ...solver.errors import listed
from ...solver.export.choices import format_of
from ...solver.judging.verdict import DOUBTFUL, FAILED
from ...solver.reports.clean_up import invented_line
from ...solver.reports.report import AVERAGE_BUILD, seconds_of
from ...solver.reports.verdict_lines import reason_lines
from ...solver.storage.drafts import replacing
from ..action_warnings import summed_up
from .folder import Item

INDEX_TABLE = "index.csv"
INDEX_PAGE = "index.html"
FIGURES = ("mean_error_mm", "worst_frame", "subject", "layout", "frames", "rate", "height_m", "mass_kg")
ACTION = "action"  # a further figure, which only a clip has
VERDICT = ("verdict", "reasons")  # two more, which a take that an earlier release solved does not have
INVENTED = "invented"  # one more such: the parts of the body that no marker shows
STATUSES = ("failed", "done", "waiting", "skipped")  # in the index's order
HEADINGS = ("Moments, the worst fit last", "Verdict and marker error", "Take", "Notes")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STYLE = """
body { font: 14px/1.4 system-ui, sans-serif; color: #222; margin: 1.5em } table { border-collapse: collapse }
th { text-align: left; color: #555; font-weight: 500 } td, th { padding: .4em 1.2em .4em 0; vertical-align: top }
tr { border-bottom: 1px solid #ddd } img { display: block } a { color: #2f6fb3 } .bad { color: #b3400f }
.error { font-size: 1.3em; white-space: nowrap } td:nth-child(n + 3) { max-width: 36em }
"""


@dataclass(frozen=True)
class Row:
    """One performer of a take or one action of a clip, or a file that has neither yet."""

    item: Item
    status: str  # one of STATUSES
    figures: dict[str, Any] = field(default_factory=dict)  # by their names in FIGURES and VERDICT, ACTION and INVENTED
    outputs: list[Path] = field(default_factory=list)
    performer: str = ""  # the shared file, if the take was not calibrated alone
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return FAILED if self.status == "failed" else self.figures.get("verdict") or ""


def write_index(out: Path, rows: list[Row]) -> Path:
    """Write the table and the page into the output folder, and return the page's path."""
    doubted_clips = {row.item for row in rows if row.item.evidence is Evidence.CLIP and row.verdict == DOUBTFUL}

    def place(row: Row) -> tuple[int, bool, float]:
        is_doubted = row.verdict == DOUBTFUL or row.item in doubted_clips  # a clip's actions stay together
        return STATUSES.index(row.status), not is_doubted, -(row.figures.get("mean_error_mm") or 0)

    rows = sorted(rows, key=place)
    with replacing(out / INDEX_TABLE) as draft:
        _write_table(draft, out, rows)
    with replacing(out / INDEX_PAGE) as draft:
        draft.write_text(_page(out, rows), "utf-8", "replace")
    return out / INDEX_PAGE


def _write_table(path: Path, out: Path, rows: list[Row]) -> None:
    # The byte order mark tells a spreadsheet that the text is UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(("take", "status", *FIGURES, "performer", "outputs", "notes", ACTION, *VERDICT, INVENTED))
        for row in rows:
            outputs = "; ".join(output.relative_to(out).as_posix() for output in row.outputs)
            figures = [row.figures.get(name) for name in FIGURES]
            cells = (
                row.item.name,
                row.status,
                *figures,
                row.performer,
                outputs,
                " ".join(row.notes),
                row.figures.get(ACTION),
                row.verdict,
                " ".join(reason_lines(row.figures)),
                "; ".join(row.figures.get(INVENTED, ())),
            )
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
    if doubted := {row.item for row in rows if row.verdict == DOUBTFUL}:
        summary += f"; of those that are done, {len(doubted)} {DOUBTFUL}"
    headings = "".join(f"<th>{heading}</th>" for heading in HEADINGS)
    table_rows = "\n".join(_table_rows(out, rows))
    return (
        '<!doctype html>\n<html lang="en">'
        f'<head><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style></head>'
        f"<body><h1>{title}</h1><p>{summary}. The worst come first.</p>"
        f"<table><tr>{headings}</tr>\n{table_rows}</table></body></html>\n"
    )


def _table_rows(out: Path, rows: list[Row]) -> Iterator[str]:
    """Yield the page's rows, in which all actions of a clip share one."""
    for item, group in groupby(rows, key=lambda row: row.item):
        own = list(group)
        if not own[0].figures:
            yield _unsolved_row(own[0])
        elif item.evidence is Evidence.CLIP:
            yield _clip_row(out, own)
        else:
            yield from (_take_row(out, row) for row in own)


def _unsolved_row(row: Row) -> str:
    style = "" if row.status == "skipped" else "bad"
    status = f'<td class="error {style}">{row.status}</td>'
    return f"<tr><td></td>{status}<td><b>{escape(row.item.name)}</b></td>{_notes_cell(row, style)}</tr>"


def _take_row(out: Path, row: Row) -> str:
    cell = _verdict_cell(row.verdict, f"{row.figures['mean_error_mm']:.1f} mm")
    return _solved_row(out, replace(row, notes=[*reason_lines(row.figures), *row.notes]), cell, _take_line(row))


def _verdict_cell(verdict: str, detail: str) -> str:
    style = "bad" if verdict == DOUBTFUL else ""
    return f'<td><span class="error {style}">{escape(verdict)}</span><br>{detail}</td>'


def _clip_row(out: Path, rows: list[Row]) -> str:
    seconds = sum(seconds_of(row.figures) for row in rows)
    if len(rows) == 1:
        about = f"{seconds:.1f} s at {rows[0].figures['rate']:g} Hz"
    else:
        about = f"{len(rows)} actions, {seconds:.1f} s: {listed(row.figures[ACTION] for row in rows)}"
    doubted = [row for row in rows if row.verdict == DOUBTFUL]
    reasons = summed_up({row.figures[ACTION]: reason_lines(row.figures) for row in rows})
    cell = _verdict_cell((doubted or rows)[0].verdict, "a clip")
    return _solved_row(out, replace(rows[0], notes=[*reasons, *rows[0].notes]), cell, about)


def _solved_row(out: Path, row: Row, verdict_cell: str, take_line: str) -> str:
    report = _address(out, row.item.report(".html"))
    thumbnail = _address(out, row.item.report(".png"))
    links = [f'<a href="{report}">report</a>']
    for path in row.outputs:
        suffix = format_of(path)
        target = path if path == row.item.output(suffix) else path.parent  # the folder of a library's actions
        links.append(f'<a href="{_address(out, target)}">{suffix[1:]}</a>')
    about = [f"<b>{escape(row.item.name)}</b>", escape(take_line), escape(_performer_line(row))]
    about += [*map(escape, _guess_lines(row)), " · ".join(links)]
    return (
        f'<tr><td><a href="{report}"><img src="{thumbnail}" alt="" loading="lazy"></a></td>'
        f"{verdict_cell}<td>{'<br>'.join(about)}</td>{_notes_cell(row)}</tr>"
    )


def _take_line(row: Row) -> str:
    return f"{seconds_of(row.figures):.1f} s at {row.figures['rate']:g} Hz, {row.figures['layout']} layout"


def _performer_line(row: Row) -> str:
    parts = [row.figures["subject"], f"{row.figures['height_m']:.2f} m", f"{row.figures['mass_kg']:.0f} kg"]
    if row.performer:
        parts.append(f"performer {Path(row.performer).name}")
    return ", ".join(part for part in parts if part)


def _guess_lines(row: Row) -> list[str]:
    """Return what was guessed or invented, which is no fault and so is not among the notes."""
    has_average_build = row.figures["layout"] == KEYPOINTS
    return list(filter(None, [AVERAGE_BUILD if has_average_build else "", invented_line(row.figures)]))


def _notes_cell(row: Row, style: str = "bad") -> str:
    notes = "<br>".join(map(escape, row.notes))
    return f'<td class="{style}">{notes}</td>'


def _address(out: Path, path: Path) -> str:
    """Return the link from the page to a file, whose name need not be valid text."""
    return quote(os.fsencode(path.relative_to(out).as_posix()))
