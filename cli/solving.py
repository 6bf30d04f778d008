"""One take to its outputs, for `solve`, `demo` and each take of a batch."""

import json
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..solver.capture.registry import is_clip
from ..solver.capture.take import is_footage
from ..solver.errors import FleshoutError
from ..solver.reports.page import report_page
from ..solver.reports.report import Report
from ..solver.solution import Solution, read_solutions
from ..solver.storage.drafts import scratch, writing
from ..solver.surroundings import SET_FORMATS
from .chatter import blender_chatter_hidden
from .clips import solve_clips, without_bare_characters
from .console import Console
from .outputs import Origin, need_blender, write_outputs


def solve_to(
    take: Path, outputs: Sequence[Path], arguments: Namespace, console: Console, known: Mapping[str, str] | None = None
) -> tuple[list[Solution], list[str]]:
    """Solve the take and write its outputs. Return each performer's or each action's solution, and lines to print.

    `known` gives the files of performers who are calibrated already, by subject.
    """
    if is_clip(take):
        return _solve_clips_to([take, *getattr(arguments, "views", ())], outputs, arguments, console)
    with scratch() as folder:
        solved = folder / "solve.npz"
        around = _saved_set(arguments.scene, folder / "around.npz") if arguments.scene else None
        common = {"options": arguments.options, "out": solved, "around": around}
        if is_footage(take):
            console.run("solve_video", take, sources=[take, *arguments.views], **common)
        else:
            console.run("solve", take, source={"file": take}, known=known, **common)
        solutions = read_solutions(solved)
    lines = write_outputs([solutions], outputs, arguments, console, Origin([take], list(known or ())))
    return solutions, lines


def _solve_clips_to(
    paths: Sequence[Path], outputs: Sequence[Path], arguments: Namespace, console: Console
) -> tuple[list[Solution], list[str]]:
    paths = without_bare_characters(paths, arguments, console)
    with scratch() as folder:
        around = _saved_set(arguments.scene, folder / "around.npz") if arguments.scene else None
        solved = solve_clips(paths, outputs, arguments, console, around)
    solutions = [solution for _, solution in solved]
    takes = [[solution] for solution in solutions]
    return solutions, write_outputs(takes, outputs, arguments, console, Origin([path for path, _ in solved], ()))


def whole_report(solutions: Sequence[Solution]) -> Report:
    """Return the first performer's or action's report, with those of the rest under "others"."""
    return solutions[0].report | {"others": [solution.report for solution in solutions[1:]]}


def write_report(report: Report, path: Path | None, page: Path | None = None) -> None:
    """Write the report as JSON to `path`, and as HTML to `page`. Either may be None."""
    if path:
        with writing(path):
            path.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", "utf-8")
    if page:
        with writing(page):
            page.write_text(report_page(report), "utf-8")


def check_set(source: Path) -> None:
    if source.suffix.lower() not in SET_FORMATS:
        raise FleshoutError(f"{source} is in no format that a set is read from; give a {', '.join(SET_FORMATS)} file.")
    if not source.is_file():
        raise FleshoutError(f"{source} does not exist; check the path.")
    need_blender(source)


def _saved_set(source: Path, out: Path) -> Path:
    """Save the set's triangles for the worker, and return `out`."""
    check_set(source)
    from .sets import save_set

    with blender_chatter_hidden():
        save_set(source, out)
    return out
