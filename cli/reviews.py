"""Render a saved scene in a host."""

import sys
from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..solver.errors import FleshoutError, WorkerError
from ..solver.export.choices import Delivery
from ..solver.runtime.worker import Job
from ..solver.storage.drafts import spare

NO_DRIVER = "install a graphics driver"
if sys.platform == "linux":
    NO_DRIVER += " (on Debian: libegl1 libegl-mesa0 libgl1-mesa-dri)"
OPENGL_FAILURES = ("EGL", "WGL", "OpenGL", "ChoosePixelFormat")  # in what Blender prints before it ends for lack of it


def review(blend: Path, take: str, character: str, path: Path, chosen: Delivery) -> Generator[Job, Any, list[str]]:
    """Yields a host's jobs, and returns warnings. Without a graphics driver, Blender ends as Workbench starts."""

    def job(choices: Delivery) -> Job:
        arguments = {"blend": blend, "take": take, "character": character, "out": path, "choices": asdict(choices)}
        return Job("render", path.name, arguments)

    try:
        spare((yield job(chosen)) or ())
        return []
    except WorkerError as error:
        if chosen.engine == "cycles" or not any(word in error.log for word in OPENGL_FAILURES):
            raise
        if chosen.engine or chosen.template:
            raise FleshoutError(f"{path.name} needs OpenGL; {NO_DRIVER}, or choose the engine Cycles.") from error
    spare((yield job(replace(chosen, engine="cycles"))) or ())
    return [f"{path.name} was rendered by Cycles, as there is no OpenGL; for speed, {NO_DRIVER}."]


def check_template(template: str | None) -> None:
    if template and not (template.lower().endswith(".blend") and Path(template).is_file()):
        raise FleshoutError(f"{template} is no .blend file; check the template's path.")
