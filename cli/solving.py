"""One take to its outputs, for `solve`, `demo` and each take of a batch."""

import json
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..solver.capture.registry import is_clip
from ..solver.data.motion import Motion
from ..solver.declarations import Evidence
from ..solver.errors import FleshoutError, counted
from ..solver.export.choices import format_of
from ..solver.reports.page import report_page
from ..solver.reports.report import Report
from ..solver.solution import Solution, read_solutions
from ..solver.storage.drafts import scratch, writing
from ..solver.surroundings import SET_FORMATS
from .chatter import blender_chatter_hidden
from .clips import solve_clips, without_bare_characters
from .console import Console
from .editing import NOT_FOR_JOINED, EditedTake, edit_takes
from .faces import with_faces
from .inputs import file_and_action
from .outputs import Origin, need_blender, write_outputs
from .parser import narrowed_to
from .saved_solves import read_saved
from .tracked_camera_files import with_camera_saved
from .usage import evidence_of


def solve_to(
    take: Path,
    outputs: Sequence[Path],
    arguments: Namespace,
    console: Console,
    known: Mapping[str, str] | None = None,
    solved_before: Path | None = None,
) -> tuple[list[EditedTake], list[str]]:
    """Solve the take, edit it, and write its outputs. Return it, or each of a clip's actions, and lines to print.

    `known` gives the files of performers who are calibrated already, by subject. `solved_before` is the take's file
    from `solve_together`, which then stands for solving it.
    """
    check_joined(arguments)
    sources = [take, *getattr(arguments, "views", ())]
    unedited: list[tuple[Path, Sequence[Motion]]]
    if solved_before:
        unedited = [(take, read_solutions(solved_before))]
    else:
        unedited = _solve(sources, outputs, arguments, console, known)
    solved, lines = with_faces(unedited, arguments, console)
    join = partial(solve_joined, arguments=arguments, console=console)
    takes = edit_takes(solved, arguments, join, console.progress)
    saved = None if solved_before else _saved_solve(take, outputs)
    origin = Origin(list(known or ()), {saved: unedited[0][1]} if saved else {})
    return takes, lines + write_outputs(takes, outputs, arguments, console, origin)


def solve_together(
    takes: Sequence[str],
    outs: Sequence[str],
    known: Sequence[Mapping[str, str]],
    arguments: Namespace,
    console: Console,
) -> None:
    """Solve marker takes in one pass, each with its `known` performers and into its file. One that fails gets none."""
    with scratch() as folder:
        around = _saved_set(arguments.scene, folder / "around.npz") if arguments.scene else None
        sources = [{"file": take} for take in takes]
        subject = counted(len(takes), "take")
        console.run(
            "solve_together", subject, sources=sources, options=arguments.options, outs=outs, around=around, known=known
        )


def solve_joined(source: str, arguments: Namespace, console: Console) -> Sequence[Motion]:
    """Return the one performer of what a --join names. A take or a clip is solved with those options that suit it."""
    path, action = file_and_action(source)
    motions: Sequence[Motion]
    if path.suffix.lower() == ".npz":
        motions = read_saved(path, Namespace(**vars(arguments) | {"subject": None}))
        if len(motions) > 1:  # otherwise --subject is meant for the first take alone
            motions = read_saved(path, arguments)
    else:
        own = narrowed_to(Namespace(**vars(arguments) | NOT_FOR_JOINED), evidence_of(path))
        if action and not is_clip(path):
            raise FleshoutError(f"{path} is no clip, so it has no action {action}; give --join its path alone.")
        own.action = [action] if action else []
        with _naming_actions_by_file(path) if is_clip(path) else nullcontext():
            (_, motions), *others = _solve([path], [], own, console)
        if others:
            raise FleshoutError(f"{source} means several actions; give a --join for each, in their order.")
    if len(motions) > 1:
        raise FleshoutError(f"{path} has {len(motions)} performers, and a join is of one; choose with --subject.")
    return motions


@contextmanager
def _naming_actions_by_file(path: Path) -> Iterator[None]:
    """--action is for the first take, so a joined clip's action is chosen otherwise."""
    need_blender(path)
    from .clip_choice import UnchosenAction

    try:
        yield
    except UnchosenAction as error:
        example = f"{path}:{next(iter(error.listing))}"
        raise FleshoutError(f"{path} has {len(error.listing)} actions; choose one, as in --join {example}.") from None


def _solve(
    sources: Sequence[Path],
    outputs: Sequence[Path],
    arguments: Namespace,
    console: Console,
    known: Mapping[str, str] | None = None,
) -> list[tuple[Path, Sequence[Motion]]]:
    """Return the take, or each chosen action of clips, as its file and its performers."""
    take = sources[0]
    with scratch() as folder:
        around = _saved_set(arguments.scene, folder / "around.npz") if arguments.scene else None
        if is_clip(take):
            paths = without_bare_characters(sources, arguments, console)
            return [(path, [solution]) for path, solution in solve_clips(paths, outputs, arguments, console, around)]
        solved = _saved_solve(take, outputs) or folder / "solve.npz"
        common = {"options": arguments.options, "out": solved, "around": around}
        if evidence_of(take) is Evidence.VIDEO:
            common["options"] = with_camera_saved(arguments.options, folder)
            console.run("solve_video", take, sources=sources, **common)
        else:
            console.run("solve", take, source={"file": take}, known=known, **common)
        return [(take, read_solutions(solved))]


def _saved_solve(take: Path, outputs: Sequence[Path]) -> Path | None:
    """Return the .npz output, if any, that the worker solves the take into. It is written again only after an edit."""
    return None if is_clip(take) else next((path for path in outputs if format_of(path) == ".npz"), None)


def check_joined(arguments: Namespace) -> None:
    for source in arguments.join:
        if not file_and_action(source)[0].exists():
            raise FleshoutError(f"{source} does not exist; give --join a take, a clip or a saved solve.")


def solutions_of(takes: Sequence[EditedTake]) -> list[Solution]:
    """Return each performer or action as it was solved, with a report that also says what the edits did."""
    return [
        replace(capture, report=report)
        for take in takes
        for capture, report in zip(take.captures, take.reports())
        if isinstance(capture, Solution)
    ]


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
