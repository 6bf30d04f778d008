"""A solve's report as one page of HTML, with its plots drawn in it."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from .quality import REPAIRS, clean_up_line, part_words
from .report import Report, error_line, measurement_rows, performer_line, take_lines, tissue_line

LEFT, WIDTH, PLOT_HEIGHT, ROW = 100, 840, 130, 13  # pixels
LONGEST_TABLE = 14
BLUE, GREEN, ORANGE = "#2f6fb3", "#3c9a5f", "#e08a1e"
STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #222; max-width: 960px; margin: 1.5em auto; padding: 0 1em }
h1 { margin-bottom: .2em } h2 { font-size: 1.05em; margin: 1.1em 0 .3em } p { margin: 0 } .warning { color: #b3400f }
svg { width: 100% } text { font-size: 11px; fill: #555 } .tables { display: flex; gap: 3em; flex-wrap: wrap }
th { text-align: left; color: #555; font-weight: 500 } td, th { padding: 0 1.2em 0 0 }
"""


def report_page(report: Report) -> str:
    """Of each of its performers."""
    sections = "".join(map(_section, [report, *report.get("others", [])]))
    head = f'<meta charset="utf-8"><title>{escape(report["take"])}</title><style>{STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{sections}</body></html>\n'


def _section(report: Report) -> str:
    lines = [
        *take_lines(report),
        performer_line(report),
        tissue_line(report),
        error_line(report),
        clean_up_line(report),
    ]
    moments = [(each["frame"], f"{each['error_mm']:.1f}", each["label"]) for each in report["worst_moments"]]
    repairs = [
        (f"{each['first']} to {each['last']}", each["label"], REPAIRS[each["kind"]])
        for each in sorted(report["repairs"], key=lambda each: each["first"] - each["last"])
    ]
    return "\n".join(
        [
            f"<h1>{escape(' '.join(filter(None, (report['take'], report['subject']))))}</h1>",
            *(f"<p>{escape(line)}</p>" for line in lines if line),
            *(f'<p class="warning">{escape(line)}</p>' for line in report["warnings"]),
            "<h2>Mean marker error in each frame, contacts (green) and filled limbs (orange)</h2>",
            _timeline(report),
            "<h2>Each marker's mean error (blue) and jitter (orange)</h2>",
            _marker_bars(report),
            '<div class="tables">',
            _table("Worst moments", ("Frame", "Error, mm", "Furthest marker"), moments),
            _table("Repairs", ("Frames", "Marker", "What was done"), repairs),
            _table("Measurements", ("Of the fitted body", ""), measurement_rows(report)),
            "</div>",
        ]
    )


def _timeline(report: Report) -> str:
    errors, first = np.nan_to_num(np.array(report["frame_errors_mm"], float)), report["first_frame"]
    peaks = np.maximum.reduceat(errors, starts := np.unique(np.arange(WIDTH) * len(errors) // WIDTH))
    top, scale = max(1, np.ceil(peaks.max())), WIDTH / len(errors)
    line = " ".join(f"{LEFT + x * scale:.1f},{10 + PLOT_HEIGHT * (1 - y / top):.1f}" for x, y in zip(starts, peaks))
    shapes, y = [*_scale(top), f'<polyline points="{line}" fill="none" stroke="{BLUE}"/>'], PLOT_HEIGHT + 32
    ticks = np.unique(np.linspace(0, len(errors) - 1, 9).astype(int))
    shapes += [_text(LEFT + frame * scale, PLOT_HEIGHT + 24, first + frame, "middle") for frame in ticks]
    for kind, colour in (("contacts", GREEN), ("filled", ORANGE)):
        for name, stretches in (each for each in report[kind].items() if each[1]):
            shapes.append(_text(LEFT - 6, y + 9, part_words(name), "end"))
            shapes += [_box(LEFT + (a - first) * scale, y, (b + 1 - a) * scale, ROW - 3, colour) for a, b in stretches]
            y += ROW
    return _svg(shapes, y)


def _marker_bars(report: Report) -> str:
    markers = sorted(report["markers"].items(), key=lambda item: -item[1]["mean_error_mm"])
    top, step = max(1, np.ceil(markers[0][1]["mean_error_mm"])), WIDTH / len(markers)
    shapes, base = _scale(top), PLOT_HEIGHT + 10
    for number, (label, marker) in enumerate(markers):
        x = LEFT + number * step
        for key, colour in (("mean_error_mm", BLUE), ("jitter_mm", ORANGE)):
            height = PLOT_HEIGHT * min(1, marker.get(key, 0) / top)
            shapes.append(_box(x, base - height, 0.8 * step, height, colour))
        name = _text(0, 0, label.rpartition(":")[2], "end")
        shapes.append(f'<g transform="translate({x + 0.6 * step:.1f} {base + 6}) rotate(-70)">{name}</g>')
    return _svg(shapes, base + 75)


def _scale(top: float) -> list[str]:
    levels = [(10 + PLOT_HEIGHT * (1 - share), f"{top * share:g} mm") for share in (0, 0.5, 1)]
    return [_box(LEFT, y, WIDTH, 1, "#ddd") + _text(LEFT - 6, y + 4, words, "end") for y, words in levels]


def _svg(shapes: Iterable[str], height: float) -> str:
    return f'<svg viewBox="0 0 {LEFT + WIDTH + 20} {height}">{"".join(shapes)}</svg>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{max(width, 0.5):.1f}" height="{height:.1f}" fill="{colour}"/>'


def _text(x: float, y: float, words: object, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(str(words))}</text>'


def _table(title: str, heads: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def row(cells: Sequence[object], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    more = f"<p>and {len(rows) - LONGEST_TABLE} more in the JSON report</p>" * (len(rows) > LONGEST_TABLE)
    table = f"<table>{row(heads, 'th')}{''.join(map(row, rows[:LONGEST_TABLE]))}</table>{more}"
    return f"<div><h2>{title}</h2>{table if rows else '<p>None</p>'}</div>"
