"""The steps of a batch, each of which runs in a host."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...solver.errors import FleshoutError
from ...solver.reports.report import merged
from ...solver.reports.thumbnail import write_thumbnail
from ..console import Console
from ..outputs import drafts_of
from ..solving import solve_to, whole_report, write_report
from .folder import Record, write_record
from .index import FIGURES

OTHER_PEOPLE = 0.06  # metres of height between takes whose subjects only share a name


def survey(chosen: Namespace, console: Console, take: str) -> dict[str, Any]:
    return console.run("subjects", take, source={"file": take}, options=chosen.options)


def calibrate(chosen: Namespace, console: Console, takes: list[str], subject: str, out: str) -> list[str]:
    """Answers with any warning that the takes are unlike."""
    options = chosen.options | ({"subject": subject} if subject else {})
    report = console.run("calibrate", takes[0], sources=[{"file": take} for take in takes], options=options, out=out)
    heights = report.get("heights_m", [])
    if heights and max(heights) - min(heights) > OTHER_PEOPLE and chosen.calibrate_per == "subject":
        Path(out).unlink()
        raise FleshoutError(f"The takes with its subject's name show people of {min(heights)} to {max(heights)} m.")
    return report["warnings"][:1] if heights else []


def solve(
    chosen: Namespace,
    console: Console,
    take: str,
    outputs: list[str],
    reports: list[str],
    performers: dict[str, str],
    record_file: str,
    record: Record,
) -> Record:
    """`reports` are the JSON, the page and the thumbnail. The record is written last, with what was found."""
    with drafts_of([Path(path) for path in (*outputs, *reports)], [take], console) as drafts:
        *files, report, page, thumbnail = drafts.values()
        solutions, lines = solve_to(Path(take), files, chosen, console, performers)
        write_report(whole_report(solutions), report, page)
        write_thumbnail(max(solutions, key=lambda solution: solution.report["mean_error_mm"]), thumbnail)
    warnings = merged(*(solution.report for solution in solutions))["warnings"]
    record |= {"warnings": warnings + [line for line in lines if not line.startswith("Character: ")]}
    record |= {"bodies": [{name: solution.report[name] for name in FIGURES} for solution in solutions]}
    write_record(Path(record_file), record)
    return record


STEPS: dict[str, Callable[..., Any]] = {step.__name__: step for step in (survey, calibrate, solve)}
