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


def review(
    blend: Path, take: str, character: str, path: Path, delivery: Delivery, action: str = ""
) -> Generator[Job, Any, list[str]]:
    """Yield the host's jobs that render a take of the .blend to `path`, and return warnings.

    With `action`, there is no take, and the character plays that action of its own.
    Without a graphics driver, Blender ends as Workbench starts. Cycles then renders, if no engine was asked for.
    """

    def render(choices: Delivery) -> Generator[Job, Any, None]:
        arguments = {"blend": blend, "take": take, "character": character, "out": path, "choices": asdict(choices)}
        files_read = yield Job("render", path.name, arguments | {"action": action})
        spare(files_read or ())

    try:
        yield from render(delivery)
        return []
    except WorkerError as error:
        lacks_opengl = any(word in error.log for word in OPENGL_FAILURES)
        if delivery.engine == "cycles" or not lacks_opengl:
            raise
        if delivery.engine or delivery.template:
            raise FleshoutError(f"{path.name} needs OpenGL; {NO_DRIVER}, or choose the engine Cycles.") from error
    yield from render(replace(delivery, engine="cycles"))
    return [f"{path.name} was rendered by Cycles, as there is no OpenGL; for speed, {NO_DRIVER}."]


def check_template(template: str | None) -> None:
    if template and not (template.lower().endswith(".blend") and Path(template).is_file()):
        raise FleshoutError(f"{template} is no .blend file; check the template's path.")
