"""What a bug report needs, in one click."""

from typing import Any

import bpy

from .. import __version__
from ..solver.runtime import log
from . import preferences


def diagnostics() -> str:
    """Return the versions, the latest lines of the log, and the last traceback."""
    lines = [
        f"Fleshout {__version__} in Blender {bpy.app.version_string}",
        log.versions(),
        f"Solver Python: {preferences.solver_python() or 'bundled'}; device: {preferences.device()}",
    ]
    return "\n".join([*lines, "", log.remembered()])


class FLESHOUT_OT_copy_diagnostics(bpy.types.Operator):
    """Copy the versions, the log and the last error's traceback, to paste into a bug report. They name your files"""

    bl_idname = "fleshout.copy_diagnostics"
    bl_label = "Copy Diagnostics"
    bl_options = {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[Any]:
        context.window_manager.clipboard = diagnostics()
        self.report({"INFO"}, "The diagnostics are on the clipboard")
        return {"FINISHED"}
