"""The add-on's preferences: where the solver runs, and on which body."""

import textwrap

import bpy
from bpy.props import EnumProperty, StringProperty

from ..scene.blender.preferences import ADD_ON, model_files, preferences
from ..solver.performer import MODEL_FILES
from . import solver_check

LINE_LENGTH = 80  # characters that fit in the preferences
DEVICE_ITEMS = [
    ("auto", "Automatic", "CUDA if the solver's torch has it, otherwise the CPU"),
    ("cpu", "CPU", "Solve on the processor"),
    ("cuda", "CUDA", "Solve on an NVIDIA GPU; needs a Solver Python with a CUDA build of torch"),
]


class FleshoutPreferences(bpy.types.AddonPreferences):
    bl_idname = ADD_ON

    solver_python: StringProperty(
        name="Solver Python",
        description="A Python, or the folder of an environment, that has torch. Empty for the bundled solver",
        subtype="FILE_PATH",
    )
    device: EnumProperty(name="Device", description="What the solver runs on", items=DEVICE_ITEMS)
    model: StringProperty(
        name="SMPL Model",
        description="Your own SMPL, SMPL+H or SMPL-X file, as .npz or .pkl, for new solves. Empty for the bundled body",
        subtype="FILE_PATH",
    )
    video_models: StringProperty(
        name="Video Models",
        description="A folder that holds them; empty for the add-on's own or your cache",
        subtype="DIR_PATH",
    )
    dmpl: StringProperty(name="DMPL", description="That model's DMPL file, if you have it", subtype="FILE_PATH")

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        if fault := solver_fault():
            lines = self.layout.column(align=True)
            for number, line in enumerate(textwrap.wrap(fault, LINE_LENGTH)):
                lines.label(text=line, icon="BLANK1" if number else "ERROR", translate=False)
            self.layout.operator("fleshout.check_solver", icon="FILE_REFRESH")
        self.layout.prop(self, "solver_python")
        self.layout.prop(self, "device")
        self.layout.prop(self, "model")
        if self.model:
            self.layout.prop(self, "dmpl")
        self.layout.prop(self, "video_models")
        self.layout.operator("fleshout.get_models", icon="URL")
        self.layout.operator("fleshout.copy_diagnostics", icon="COPYDOWN")


def solver_python() -> str:
    return bpy.path.abspath(getattr(preferences(), "solver_python", ""))


def device() -> str:
    return getattr(preferences(), "device", "auto")


def solver_options() -> dict[str, str]:
    """Those of the solver's options that the preferences set."""
    paths = dict(
        zip(MODEL_FILES, model_files()), video_models=bpy.path.abspath(getattr(preferences(), "video_models", ""))
    )
    return {"device": device()} | {name: path for name, path in paths.items() if path}


def command_defaults() -> dict[str, str]:
    return solver_options() | {"solver_python": solver_python()}


def solver_fault() -> str:
    """Say why the solver cannot run. This is empty if it can, and while that is still being found out."""
    return solver_check.fault_of(solver_python())


def has_solver() -> bool:
    return not solver_fault()
