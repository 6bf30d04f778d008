"""Find out whether the solver can load torch and scipy, before the user has chosen a take.

Only a worker can tell: Blender's process never imports torch, and one that is present may still lack a file or a DLL.
"""

from importlib.util import find_spec
from typing import Any

import bpy

from ..solver.errors import FleshoutError
from ..solver.runtime.worker import Job, Worker

POLL_SECONDS = 0.5
NO_TORCH = "This Blender has no torch. Install the zip for your platform, or choose a Solver Python that has torch."

_faults: dict[str, str] = {}  # by Solver Python; empty where it works
_probes: dict[str, Worker] = {}  # the checks that are still running


def fault_of(python: str) -> str:
    """Say why that Solver Python, or the bundled solver, cannot run. A window does not wait for the answer."""
    if not python and not find_spec("torch"):
        return NO_TORCH
    if python not in _faults:
        _faults[python] = ""
        try:
            _start_check(python)
        except FleshoutError as error:
            _faults[python] = str(error)
    return _faults[python]


def _start_check(python: str) -> None:
    probe = Worker(python)
    job = Job("check", "its self-test", {})
    if bpy.app.background:  # no timer fires there, so wait for the answer
        probe.run(job)
        probe.stop()
        return
    probe.start(job)
    _probes[python] = probe
    if not bpy.app.timers.is_registered(_collect):
        bpy.app.timers.register(_collect, persistent=True)


def forget() -> None:
    """Stop any check, and drop what was found."""
    for probe in _probes.values():
        probe.stop()
    _probes.clear()
    _faults.clear()


def _collect() -> float | None:
    """Note how the finished checks went. Return the seconds until Blender is to call again, if any still runs."""
    for python, probe in list(_probes.items()):
        try:
            if not probe.finished():
                continue
        except FleshoutError as error:
            _faults[python] = str(error)
            _redraw()
        _probes.pop(python).stop()
    return POLL_SECONDS if _probes else None


def _redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()


class FLESHOUT_OT_check_solver(bpy.types.Operator):
    """Try again whether the solver can load torch and scipy, after you have mended its Python"""

    bl_idname = "fleshout.check_solver"
    bl_label = "Check Again"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[Any]:
        forget()
        _redraw()
        return {"FINISHED"}
