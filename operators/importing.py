"""Bring takes into the scene: from File > Import, by drag and drop, or the sample."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from bpy.props import BoolProperty, StringProperty

from ..scene.blender import roles
from ..scene.blender.preferences import preferred_options
from ..scene.blender.viewing import present
from ..scene.settings import solve_options
from ..scene.settings.forms import Form
from ..scene.take import reports
from ..scene.take.bake import add_solved_take
from ..scene.take.inputs import note_input
from ..scene.take.marker_empties import add_take
from ..solver.capture.registry import READ_NAMES, READ_SUFFIXES, file_filter
from ..solver.capture.take_arrays import read_take
from ..solver.declarations import Place
from ..solver.options import Options
from ..solver.reports.report import Report, merged
from ..solver.runtime.worker import Job
from ..solver.solution import read_solutions
from .files import FilesReader
from .running import JobOperator, Work, report_warnings
from .take_jobs import announce

IMPORT_FORM = Form(Options, (Place.MARKER_IMPORT,))


class _Loaded(NamedTuple):
    """What the worker made of a file."""

    arrays: Path  # a solve, or the markers alone
    unsolved_report: Report | None  # None for a solve


def import_takes(operator: JobOperator, paths: list[Path], options: dict[str, Any], solve: bool, folder: Path) -> Work:
    """Read or solve every file, and only then add them all to the scene."""
    loaded = []
    for number, path in enumerate(paths):
        loaded.append((yield from _load(path, options, solve, folder / f"{number}.npz")))
    for path, (arrays, report) in zip(paths, loaded):
        if report is None:
            selected = _add_solved(operator, arrays, options)
        else:
            selected = _add_markers(operator, arrays, report, options)
            if solve:
                report_warnings(operator, report["warnings"])
        note_input(roles.take_of(selected), "recording", path)
        roles.select_only(bpy.context, selected)


def _load(path: Path, options: dict[str, Any], solve: bool, out: Path) -> Generator[Job, Any, _Loaded]:
    """A take that cannot be solved is still read, with the reason as a warning, so that its markers can be mended."""
    arguments = {"source": {"file": path}, "options": options | preferred_options(), "out": out}
    warnings = []
    if solve:
        failure = yield Job("try_solve", path.name, arguments)
        if not failure:
            return _Loaded(out, None)
        warnings.append(failure)
    report = yield Job("read", path.name, arguments)
    return _Loaded(out, merged(report, {"warnings": warnings}))


def _add_solved(operator: JobOperator, arrays: Path, options: dict[str, Any]) -> bpy.types.Object:
    """Add a solved take, and return its rig."""
    solutions = read_solutions(arrays)
    root = add_solved_take(bpy.context, solutions, options)
    announce(operator, [solution.report for solution in solutions])
    return roles.own(root, roles.RIG)


def _add_markers(operator: JobOperator, arrays: Path, report: Report, options: dict[str, Any]) -> bpy.types.Object:
    """Add a take's markers, and return its empty."""
    scene = bpy.context.scene
    root = add_take(scene, *read_take(arrays))
    solve_options.remember_options(root, options)
    reports.show_report(root, report)
    scene.frame_set(scene.frame_current)
    present(bpy.context, root)
    layout = f"{report['layout']} layout" if report["layout"] else "to be labelled"
    operator.report({"INFO"}, f"{report['take']}: {len(report['labels'])} markers, {layout}")
    return root


@IMPORT_FORM.add_properties
class FLESHOUT_OT_import_c3d(FilesReader, JobOperator):
    """Bring a marker take in as animated markers"""

    bl_idname = "fleshout.import_c3d"
    bl_label = "Import C3D"

    filter_glob: StringProperty(default=file_filter(READ_SUFFIXES), options={"HIDDEN"})
    solve: BoolProperty(name="Solve", description="Also solve the take into a body", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        return f"Choose a {READ_NAMES} take, and get its performer as an animated body" if properties.solve else ""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        if self.filepath or self.files:  # dropped
            return self.execute(context)
        return super().invoke(context, event)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "solve")
        IMPORT_FORM.draw(self.layout, self, Place.MARKER_IMPORT)

    def work(self, folder: Path) -> Work:
        yield from import_takes(self, self.paths(), IMPORT_FORM.read(self), self.solve, folder)


class FLESHOUT_OT_sample(JobOperator):
    """Simulate a short workout, and solve it into a body"""

    bl_idname = "fleshout.sample"
    bl_label = "Try the Sample"

    def work(self, folder: Path) -> Work:
        path = folder / "sample.c3d"
        yield Job("simulate", path.name, {"out": path})
        yield from import_takes(self, [path], options={}, solve=True, folder=folder)


class FLESHOUT_FH_c3d(bpy.types.FileHandler):
    bl_label = "C3D Motion Capture"
    bl_import_operator = FLESHOUT_OT_import_c3d.bl_idname
    bl_file_extensions = ";".join(READ_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return context.area is not None and context.area.type in ("VIEW_3D", "OUTLINER")


def draw_menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(FLESHOUT_OT_import_c3d.bl_idname, text=f"Motion Capture ({', '.join(READ_SUFFIXES)})")
