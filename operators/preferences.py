"""The add-on's preferences: where the solver runs."""

from importlib.util import find_spec
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty

ADD_ON = __name__.rsplit(".", 2)[0]
DEVICE_ITEMS = [
    ("auto", "Automatic", "CUDA if the solver's torch has it, otherwise the CPU"),
    ("cpu", "CPU", "Solve on the processor"),
    ("cuda", "CUDA", "Solve on an NVIDIA GPU; needs a Solver Python with a CUDA build of torch"),
]


class FleshoutPreferences(bpy.types.AddonPreferences):
    bl_idname = ADD_ON

    solver_python: StringProperty(
        name="Solver Python",
        description="A Python, or the folder of an environment, that has torch and ezc3d. Empty for the bundled solver",
        subtype="FILE_PATH",
    )
    device: EnumProperty(name="Device", description="What the solver runs on", items=DEVICE_ITEMS)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "solver_python")
        self.layout.prop(self, "device")
        if not has_solver():
            self.layout.label(text="This zip has no solver: choose a Python that has torch and ezc3d.", icon="ERROR")


def preferences() -> Any:
    """None if the package was registered by a script, not enabled as an add-on."""
    add_on: Any = bpy.context.preferences.addons.get(ADD_ON)
    return add_on.preferences if add_on else None


def solver_python() -> str:
    return bpy.path.abspath(getattr(preferences(), "solver_python", ""))


def device() -> str:
    return getattr(preferences(), "device", "auto")


def has_solver() -> bool:
    return bool(solver_python() or find_spec("torch"))
