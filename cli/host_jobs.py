"""What a host can be asked to do."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ..solver.export.choices import Delivery
from ..solver.runtime.worker import Worker
from .console import Console
from .parser import parse

Progress = Callable[[str, float], None]


class _Relay(Console):
    """Progress goes to the process that asked."""

    def __init__(self, worker: Worker, progress: Progress) -> None:
        super().__init__(worker)
        self._relay = progress

    def progress(self, stage: str, done: float = 0) -> None:
        self._relay(stage, done)


@cache
def _solver(python: str) -> Worker:
    return Worker(python)


def render(progress: Progress, blend: str, take: str, character: str, out: str, choices: dict[str, Any]) -> list[str]:
    """Answers with the files that it read, such as a template's textures."""
    import bpy

    from ..scene.review import rendering
    from ..scene.settings import take_settings
    from ..scene.take.inputs import files_in_use

    progress(stage := f"Rendering {Path(out).name}", 0)
    bpy.ops.wm.open_mainfile(filepath=blend)
    root, only = bpy.data.objects[take], bpy.data.objects.get(character)
    with take_settings.registered():
        rendering.render(root, Path(out), Delivery(**choices), only, lambda done: progress(stage, done))
    return files_in_use()


def batch(progress: Progress, arguments: list[str], defaults: dict[str, str]) -> dict[str, Any]:
    """For the panel. Answers with how it went."""
    from .batch.running import run_batch

    return vars(run_batch(parse(arguments, defaults), _Relay(Worker(), progress)))


def batch_step(progress: Progress, command: dict[str, Any], step: str, **details: Any) -> Any:
    """`command` has the batch's arguments, their defaults, and the folder that its paths are relative to."""
    from .batch.steps import STEPS

    os.chdir(command["folder"])
    chosen = parse(command["arguments"], command["defaults"])
    return STEPS[step](chosen, _Relay(_solver(chosen.solver_python), progress), **details)


JOBS: dict[str, Callable[..., Any]] = {job.__name__: job for job in (render, batch, batch_step)}
