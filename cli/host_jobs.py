"""What a host, the second Blender, can be asked to do."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..solver.export.choices import Delivery
from ..solver.runtime.progress_callback import Progress
from ..solver.runtime.worker import Worker
from ..solver.solution import write_solutions
from .clips import solve_clips
from .console import Relay
from .outputs import need_blender
from .parser import parse


@cache
def _solver(python: str) -> Worker:
    """Return the worker for that Solver Python, which lives on from step to step."""
    return Worker(python)


def render(
    progress: Progress, blend: str, take: str, character: str, out: str, choices: dict[str, Any], action: str = ""
) -> list[str]:
    """Render a take of a saved scene, or a character's own action. Return the files that this read, as textures."""
    import bpy

    from ..scene.export.own_casts import own_casts
    from ..scene.flesh.own_actions import OwnActions
    from ..scene.review import rendering
    from ..scene.settings import take_settings
    from ..scene.take.inputs import files_in_use

    stage = f"Rendering {Path(out).name}"
    progress(stage, 0)
    bpy.ops.wm.open_mainfile(filepath=blend, use_scripts=False)
    rig = bpy.data.objects.get(character)
    with take_settings.registered():
        if action:
            scene: Any = bpy.context.scene
            (cast,) = own_casts(scene, rig, OwnActions(scene, rig).plays([action]))
            rendering.render_cast(None, cast, Path(out), Delivery(**choices), partial(progress, stage))
        else:
            rendering.render(bpy.data.objects[take], Path(out), Delivery(**choices), rig, partial(progress, stage))
    return files_in_use()


def export(progress: Progress, arguments: list[str]) -> list[str]:
    """Run the command `export` with those arguments, and return what it says of its result."""
    from .commands import export_solves

    with closing(Worker()) as worker:
        return export_solves(parse(arguments, {}), Relay(worker, progress))


def list_actions(progress: Progress, path: str) -> dict[str, float]:
    need_blender(Path(path))
    from . import clip_reading

    return clip_reading.list_actions(Path(path), Relay(Worker(), progress))


def solve_clip(progress: Progress, arguments: list[str], around: str | None, folder: str) -> list[str]:
    """Solve the clip of those arguments of `solve` into the folder, and return each action's file."""
    parsed = parse(arguments, {})
    with closing(Worker()) as worker:
        solved = solve_clips([parsed.take], [], parsed, Relay(worker, progress), Path(around) if around else None)
    paths = [Path(folder, f"{number}.npz") for number in range(len(solved))]
    for (_, solution), path in zip(solved, paths):
        write_solutions(solution, path)
    return list(map(str, paths))


def batch(progress: Progress, arguments: list[str], defaults: dict[str, str]) -> dict[str, Any]:
    """Run a whole batch for the panel, and return its `Outcome` as a dict."""
    from .batch.running import run_batch

    outcome = run_batch(parse(arguments, defaults), Relay(Worker(), progress))
    return asdict(outcome)


def batch_step(progress: Progress, command: dict[str, Any], step: str, **details: Any) -> Any:
    """Run one step. `command` has the batch's arguments, their defaults, and the folder that its paths start from."""
    from .batch.steps import STEPS

    os.chdir(command["folder"])
    arguments = parse(command["arguments"], command["defaults"])
    console = Relay(_solver(arguments.solver_python), progress)
    return STEPS[step](arguments, console, **details)


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job for job in (render, export, list_actions, solve_clip, batch, batch_step)
}
