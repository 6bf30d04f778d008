"""The steps of a batch, each of which runs in a host."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...solver.errors import FleshoutError
from ...solver.reports.report import merged
from ...solver.reports.thumbnail import write_thumbnail
from ..console import CHARACTER_LINE, Console
from ..outputs import drafts_of
from ..solving import solve_to, whole_report, write_report
from .folder import Record, write_record
from .index import FIGURES

OTHER_PEOPLE = 0.06  # metres of height between takes whose subjects only share a name


def survey(arguments: Namespace, console: Console, take: str) -> dict[str, Any]:
    """Return the take's length and its performers."""
    return console.run("subjects", take, source={"file": take}, options=arguments.options)


def calibrate(arguments: Namespace, console: Console, takes: list[str], subject: str, out: str) -> list[str]:
    """Write the takes' shared performer to `out`, and return any warning that the takes are unlike."""
    options = dict(arguments.options)
    if subject:
        options["subject"] = subject
    sources = [{"file": take} for take in takes]
    report = console.run("calibrate", takes[0], sources=sources, options=options, out=out)
    heights = report.get("heights_m")  # of each take alone, which is only tried if they fit badly together
    if not heights:
        return []
    if arguments.calibrate_per == "subject" and max(heights) - min(heights) > OTHER_PEOPLE:
        Path(out).unlink()
        raise FleshoutError(f"The takes with its subject's name show people of {min(heights)} to {max(heights)} m.")
    return report["warnings"][:1]


def solve(
    arguments: Namespace,
    console: Console,
    take: str,
    outputs: list[str],
    reports: list[str],
    performers: dict[str, str],
    record_file: str,
    record: Record,
) -> Record:
    """Write the take's outputs and `reports`, which are the JSON, the page and the thumbnail.

    The record is written last, with what was found, so that a take which was cut short does not count as done.
    """
    with drafts_of([Path(path) for path in (*outputs, *reports)], [take], console) as drafts:
        *files, report, page, thumbnail = drafts.values()
        solutions, lines = solve_to(Path(take), files, arguments, console, performers)
        write_report(whole_report(solutions), report, page)
        worst_fit = max(solutions, key=lambda solution: solution.report["mean_error_mm"])
        write_thumbnail(worst_fit, thumbnail)
    solve_warnings = merged(*(solution.report for solution in solutions))["warnings"]
    output_warnings = [line for line in lines if not line.startswith(CHARACTER_LINE)]
    record["warnings"] = solve_warnings + output_warnings
    record["bodies"] = [{name: solution.report[name] for name in FIGURES} for solution in solutions]
    write_record(Path(record_file), record)
    return record


STEPS: dict[str, Callable[..., Any]] = {step.__name__: step for step in (survey, calibrate, solve)}
