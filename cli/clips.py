"""Solve and describe clips. Blender reads them, while the worker starts."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..solver.errors import FleshoutError
from ..solver.reports.report import Report, merged
from ..solver.solution import Solution, read_solution
from ..solver.storage.drafts import scratch
from .clip_lines import action_table
from .console import Console
from .outputs import check_room, need_blender

# The entries of a report that are the same for all of a file's actions.
RIG_ENTRIES = ("format", "version", "layout", "labels", "bones", "bone_map", "units", "up", "rest_pose", "stylized")


def _prepare(path: Path, console: Console) -> None:
    """Call this before importing `clip_reading`, and with it bpy. The worker then loads its libraries meanwhile."""
    need_blender(path)
    console.worker.warm_up()
    console.progress("Starting Blender")


def without_bare_characters(paths: Sequence[Path], arguments: Namespace, console: Console) -> list[Path]:
    """Leave out a character that has no animation. A pattern such as mixamo/*.fbx names it among its clips."""
    characters = {Path(source).resolve() for source in arguments.character}
    suspects = [path for path in paths if path.resolve() in characters]
    if len(suspects) in (0, len(paths)):
        return list(paths)
    _prepare(paths[0], console)
    from .clip_reading import is_model

    return [path for path in paths if not (path in suspects and is_model(path, console))]


def solve_clips(
    paths: Sequence[Path], outputs: Sequence[Path], arguments: Namespace, console: Console, around: Path | None
) -> list[tuple[Path, Solution]]:
    """Return each chosen action's file and solve. First refuse any of the `outputs` that cannot hold as many.

    `around` is the file of a set's triangles.
    """
    _prepare(paths[0], console)
    from .clip_reading import ask_solves

    solved = []
    with scratch() as folder:
        with _listing_actions(console):
            asked = ask_solves(paths, arguments, console, folder)
        check_room(outputs, sum(len(each.job.arguments["outs"]) for each in asked), arguments)
        for path, each in zip(paths, asked):
            each.job.arguments["around"] = around
            console.worker.run(each.job, console.progress)
            solved += [(path, read_solution(out).with_warnings(*each.warnings)) for out in each.job.arguments["outs"]]
    return solved


@contextmanager
def _listing_actions(console: Console) -> Iterator[None]:
    """Print a file's actions if the block fails for want of a choice among them."""
    from .clip_choice import UnchosenAction

    try:
        yield
    except UnchosenAction as error:
        console.result(*action_table(error.listing))
        raise


def describe_clip(path: Path, arguments: Namespace, console: Console) -> Report:
    """Return the first chosen action's report, with the rest under "others" and the file's listing under "actions".

    Of a library from which none was chosen, the report tells only of the rig.
    """
    _prepare(path, console)
    from .clip_reading import ask_info

    with scratch() as folder:
        asked = ask_info(path, arguments, console, folder)
        try:
            first, *others = console.worker.run(asked.job, console.progress)
        except FleshoutError:
            if not (asked.is_chosen or arguments.json):
                console.result(*action_table(asked.listing))
            raise
    if not asked.is_chosen:
        first = {"take": path.name, **{name: first[name] for name in (*RIG_ENTRIES, "warnings")}}
    actions = [{"name": name, "seconds": round(seconds, 4)} for name, seconds in asked.listing.items()]
    return merged(first, {"warnings": asked.warnings, "actions": actions, "others": others})
