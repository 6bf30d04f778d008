"""What a host, the second Blender, can be asked to do."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from ..solver.export.choices import Delivery
from ..solver.runtime.progress_callback import Progress
from ..solver.runtime.worker import Worker
from .console import Console
from .parser import parse


class _Relay(Console):
    """A console whose progress goes to the process that asked."""

    def __init__(self, worker: Worker, progress: Progress) -> None:
        super().__init__(worker)
        self._relay = progress

    def progress(self, stage: str, done: float = 0) -> None:
        self._relay(stage, done)


@cache
def _solver(python: str) -> Worker:
    """Return the worker for that Solver Python, which lives on from step to step."""
    return Worker(python)


def render(progress: Progress, blend: str, take: str, character: str, out: str, choices: dict[str, Any]) -> list[str]:
    """Render a take of a saved scene, and return the files that this read, such as a template's textures."""
    import bpy

    from ..scene.review import rendering
    from ..scene.settings import take_settings
    from ..scene.take.inputs import files_in_use

    stage = f"Rendering {Path(out).name}"
    progress(stage, 0)
    bpy.ops.wm.open_mainfile(filepath=blend)
    root = bpy.data.objects[take]
    rig = bpy.data.objects.get(character)
    with take_settings.registered():
        rendering.render(root, Path(out), Delivery(**choices), rig, lambda done: progress(stage, done))
    return files_in_use()


def export(progress: Progress, arguments: list[str]) -> list[str]:
    """Run the command `export` with those arguments, and return what it says of its result."""
    from .commands import export_solves

    with closing(Worker()) as worker:
        return export_solves(parse(arguments, {}), _Relay(worker, progress))


def batch(progress: Progress, arguments: list[str], defaults: dict[str, str]) -> dict[str, Any]:
    """Run a whole batch for the panel, and return its `Outcome` as a dict."""
    from .batch.running import run_batch

    outcome = run_batch(parse(arguments, defaults), _Relay(Worker(), progress))
    return asdict(outcome)


def batch_step(progress: Progress, command: dict[str, Any], step: str, **details: Any) -> Any:
    """Run one step. `command` has the batch's arguments, their defaults, and the folder that its paths start from."""
    from .batch.steps import STEPS

    os.chdir(command["folder"])
    arguments = parse(command["arguments"], command["defaults"])
    console = _Relay(_solver(arguments.solver_python), progress)
    return STEPS[step](arguments, console, **details)


JOBS: dict[str, Callable[..., Any]] = {job.__name__: job for job in (render, export, batch, batch_step)}
