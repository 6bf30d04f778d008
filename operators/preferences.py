"""The add-on's preferences: where the solver runs, and on which body."""

import textwrap
from typing import Any

import bpy
from bpy.props import StringProperty

from ..scene.blender.preferences import ADD_ON, PREFERENCES_FORM, preferences, preferred_options
from ..solver.declarations import Place
from . import solver_check

LINE_LENGTH = 80  # characters that fit in the preferences


@PREFERENCES_FORM.add_properties
class FleshoutPreferences(bpy.types.AddonPreferences):
    bl_idname = ADD_ON

    solver_python: StringProperty(
        name="Solver Python",
        description="A Python, or the folder of an environment, that has torch and scipy. Empty for the bundled solver",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        if fault := solver_fault():
            lines = self.layout.column(align=True)
            for number, line in enumerate(textwrap.wrap(fault, LINE_LENGTH)):
                lines.label(text=line, icon="BLANK1" if number else "ERROR", translate=False)
            self.layout.operator("fleshout.check_solver", icon="FILE_REFRESH")
        self.layout.prop(self, "solver_python")
        PREFERENCES_FORM.draw(self.layout, self, Place.PREFERENCES)
        self.layout.operator("fleshout.get_models", icon="URL")
        self.layout.operator("fleshout.copy_diagnostics", icon="COPYDOWN")


def solver_python() -> str:
    """Return the path of the user's own Python for the solver, which is empty for the bundled one."""
    return bpy.path.abspath(getattr(preferences(), "solver_python", ""))


def device() -> str:
    return preferred_options().get("device", "auto")


def command_defaults() -> dict[str, Any]:
    """Return what the preferences give to the command line."""
    return preferred_options() | {"solver_python": solver_python()}


def solver_fault() -> str:
    """Say why the solver cannot run. This is empty if it can, and while that is still being found out."""
    return solver_check.fault_of(solver_python())


def has_solver() -> bool:
    return not solver_fault()
