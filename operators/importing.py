"""Bring takes into the scene: from File > Import, by drag and drop, or the sample."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

from ..scene.blender import roles
from ..scene.blender.viewing import present
from ..scene.take import reports
from ..scene.take.bake import add_solved_take
from ..scene.take.inputs import note_input
from ..scene.take.marker_empties import add_take
from ..solver.capture.registry import READ_NAMES, READ_SUFFIXES, file_filter
from ..solver.capture.take import METRES_PER_UNIT, UP_AXES
from ..solver.capture.take_arrays import read_take
from ..solver.options import RANGES
from ..solver.reports.report import merged
from ..solver.runtime.worker import Job
from ..solver.solution import read_solutions
from . import preferences
from .files import FilesReader
from .running import JobOperator, Work
from .solving import announce

AUTOMATIC = ("auto", "Automatic", "Find it from the markers")
UNIT_ITEMS = [AUTOMATIC, *((name, name, f"One unit is {metres:g} m") for name, metres in METRES_PER_UNIT.items())]
UP_ITEMS = [AUTOMATIC, *((name, name, f"The file's {name} points up") for name in UP_AXES)]


def import_takes(operator: JobOperator, paths: list[Path], options: dict[str, Any], solve: bool, folder: Path) -> Work:
    results = []
    for number, path in enumerate(paths):
        out = folder / f"{number}.npz"
        arguments = {"source": {"file": path}, "options": options | preferences.solver_options()}
        report, failure = None, ""
        if solve:
            failure = yield Job("try_solve", path.name, arguments | {"out": out})
        if failure or not solve:
            report = yield Job("read", path.name, arguments | {"out": out})
        results.append((out, report and merged(report, {"warnings": [failure] * bool(failure)})))

    context = bpy.context
    for path, (out, report) in zip(paths, results):
        if report:
            selected = add_take(context.scene, *read_take(out))
            reports.show_report(selected, report)
            context.scene.frame_set(context.scene.frame_current)
            present(context, selected)
            layout = f"{report['layout']} layout" if report["layout"] else "to be labelled"
            operator.report({"INFO"}, f"{report['take']}: {len(report['labels'])} markers, {layout}")
            for warning in report["warnings"] * solve:
                operator.report({"WARNING"}, warning)
        else:
            solutions = read_solutions(out)
            selected = roles.own(add_solved_take(context, solutions, {}), roles.RIG)
            announce(operator, [solution.report for solution in solutions])
        note_input(roles.take_of(selected), "recording", path)
        roles.select_only(context, selected)


class FLESHOUT_OT_import_c3d(FilesReader, JobOperator):
    """Bring a marker take in as animated markers"""

    bl_idname = "fleshout.import_c3d"
    bl_label = "Import C3D"

    filter_glob: StringProperty(default=file_filter(READ_SUFFIXES), options={"HIDDEN"})
    solve: BoolProperty(name="Solve", description="Also solve the take into a body", options={"SKIP_SAVE"})
    units: EnumProperty(name="Units", description="The file's unit of length", items=UNIT_ITEMS, options={"SKIP_SAVE"})
    up: EnumProperty(name="Up", description="The file's vertical axis", items=UP_ITEMS, options={"SKIP_SAVE"})
    rate: FloatProperty(
        name="Rate (0: Own)",
        description="The file's frames a second; 0 to go by the file",
        min=0,
        max=RANGES["rate"][1],
        options={"SKIP_SAVE"},
    )
    partial: BoolProperty(name="Cut-Off File", description="Take the frames that it has", options={"SKIP_SAVE"})
    use_floor: BoolProperty(name="Known Floor", description="Give the floor's height", options={"SKIP_SAVE"})
    floor: FloatProperty(
        name="Floor (m)", description="The floor's height in the file, in metres", options={"SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        return f"Choose a {READ_NAMES} take, and get its performer as an animated body" if properties.solve else ""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        if self.filepath or self.files:  # dropped
            return self.execute(context)
        return super().invoke(context, event)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        for name in ("solve", "units", "up", "rate", "partial", "use_floor"):
            self.layout.prop(self, name)
        if self.use_floor or self.floor:
            self.layout.prop(self, "floor")

    def work(self, folder: Path) -> Work:
        options = {name: getattr(self, name) for name in ("units", "up") if getattr(self, name) != "auto"}
        options |= {"floor": self.floor} if self.use_floor or self.floor else {}
        options |= {"rate": round(self.rate, 4) or None, "partial": self.partial}
        yield from import_takes(self, self.paths(), options, self.solve, folder)


class FLESHOUT_OT_sample(JobOperator):
    """Simulate a short workout, and solve it into a body"""

    bl_idname = "fleshout.sample"
    bl_label = "Try the Sample"

    def work(self, folder: Path) -> Work:
        path = folder / "sample.c3d"
        yield Job("simulate", path.name, {"out": path})
        yield from import_takes(self, [path], {}, True, folder)


class FLESHOUT_FH_c3d(bpy.types.FileHandler):
    bl_label = "C3D Motion Capture"
    bl_import_operator = FLESHOUT_OT_import_c3d.bl_idname
    bl_file_extensions = ";".join(READ_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return context.area is not None and context.area.type in ("VIEW_3D", "OUTLINER")


def draw_menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(FLESHOUT_OT_import_c3d.bl_idname, text=f"Motion Capture ({', '.join(READ_SUFFIXES)})")
