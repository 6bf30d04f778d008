"""Export the current take, and import saved solves and AMASS motion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, StringProperty

from ..scene.blender import roles
from ..scene.blender.preferences import model_files
from ..scene.characters.members import rig_of
from ..scene.export.cast import with_companions
from ..scene.export.writing import export
from ..scene.settings import delivery, take_settings
from ..scene.take.bake import add_solved_take
from ..scene.take.choice import stranger
from ..scene.take.inputs import note_input
from ..scene.take.played_motion import exported_motion
from ..solver.body.smpl import load_model
from ..solver.capture.layout_lookup import find_layout
from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.capture.take import UP_AXES, Stage
from ..solver.capture.take_arrays import write_take
from ..solver.data.motion import Motion
from ..solver.export.amass import is_amass, read_amass, write_amass
from ..solver.export.choices import AMASS, EXPORT_FORMATS, GAME_FORMATS, format_of
from ..solver.options import RANGES
from ..solver.runtime.worker import Job
from ..solver.shape.virtual_markers import virtual_take
from ..solver.solution import read_solutions
from ..solver.storage.drafts import replacing
from .files import FilesReader, FileWriter
from .running import JobOperator, PlainOperator, Work


class SolvedTakeWriter(FileWriter):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Solve a take first")
        if JobOperator.running:
            cls.poll_message_set("The solver is busy")
        root = roles.solved_take(context)
        if not root or JobOperator.running:
            return False
        if delivery.of(context.scene).figures != "body" and (figure := stranger(context, root)):
            cls.poll_message_set(
                f"This writes {root.name}, which the selected {figure.name} does not play; "
                "retarget it, or select the take that you mean"
            )
            return False
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        folder = Path(self.filepath or bpy.data.filepath).parent
        name = bpy.path.clean_name(roles.current_take(context).name)
        if self.suffixes[0] in WRITE_SUFFIXES:
            name += "_markers"  # the take's own name is its recording's
        self.filepath = str(folder / (name + self.suffixes[0]))
        self.filter_glob = f"*{self.suffixes[0]}"
        return super().invoke(context, event)


class FLESHOUT_OT_export(SolvedTakeWriter, JobOperator):
    """Write the take as it now plays, with its flesh, for another program"""

    bl_idname = "fleshout.export"
    bl_label = "Export"

    @property
    def suffixes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (f".{delivery.of(bpy.context.scene).format}", *EXPORT_FORMATS, *WRITE_SUFFIXES, AMASS)

    def work(self, folder: Path) -> Work:
        context, path, warnings = bpy.context, self.path(), []
        root, own, chosen = roles.current_take(context), delivery.of(context.scene), delivery.delivery_of(context.scene)
        with replacing(path, self.inputs()) as draft:
            if format_of(path) in WRITE_SUFFIXES:
                takes = [take for take in with_companions(root) if roles.own(take, roles.RIG)]
                motions = [exported_motion(context.scene, take, chosen.fps, chosen.span) for take in takes]
                layout = find_layout(bpy.path.abspath(own.marker_layout))
                write_take(virtual_take(motions, layout), Stage(), folder / "markers.npz")
                source, options = {"arrays": folder / "markers.npz"}, {"units": motions[0].units}
                warnings = yield Job("convert", path.name, {"source": source, "options": options, "out": draft})
            elif format_of(path) == AMASS:
                write_amass(exported_motion(context.scene, root, chosen.fps, chosen.span), draft)
            else:
                several = own.selected_takes and format_of(path) in GAME_FORMATS
                selected = map(roles.take_of, context.view_layer.objects.selected if several else ())
                takes = list(dict.fromkeys([root, *filter(None, selected)]))
                warnings = export(context, takes, draft, chosen, rig_of(take_settings.of(root).character))
        self.report({"INFO"}, f"Exported {path.name}")
        for warning in warnings:
            self.report({"WARNING"}, warning)


class FLESHOUT_OT_import_solve(FilesReader, PlainOperator):
    """Bring in a saved solve, or AMASS motion on the SMPL model of the preferences"""

    bl_idname = "fleshout.import_solve"
    bl_label = "Import Solve or AMASS"

    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})
    up: EnumProperty(
        name="Up",
        description="An AMASS file's vertical axis",
        items=[(name, name, f"The file's {name} points up") for name in UP_AXES],
    )
    rate: FloatProperty(
        name="Rate", description="An AMASS file's frames a second; 0 to go by the file", min=0, max=RANGES["rate"][1]
    )

    def act(self, context: bpy.types.Context) -> None:
        takes: list[Sequence[Motion]] = [
            [read_amass(path, load_model(*model_files()), self.up, self.rate)]
            if is_amass(path)
            else read_solutions(path, model_files())
            for path in self.paths()
        ]
        for path, motions in zip(self.paths(), takes):
            note_input(add_solved_take(context, motions, {}), "recording", path)
            for warning in motions[0].warnings:
                self.report({"WARNING"}, warning)


def draw_import_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(FLESHOUT_OT_import_solve.bl_idname, text="Fleshout Solve or AMASS (.npz)")
