"""Export the current take, and import saved solves and AMASS motion."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

from ..scene.blender import roles
from ..scene.blender.preferences import model_files
from ..scene.characters.members import rig_of
from ..scene.export.cast import cast_of, with_companions
from ..scene.export.writing import casts_of, export
from ..scene.handles.open_fixes import unbaked_warnings
from ..scene.settings import delivery, solve_options, take_settings
from ..scene.take import libraries
from ..scene.take.bake import add_solved_take
from ..scene.take.choice import mistaken_character
from ..scene.take.inputs import inputs_of, note_input
from ..scene.take.played_motion import exported_motion
from ..solver.body.smpl import load_model
from ..solver.capture.layout_lookup import find_layout
from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.data.motion import Motion
from ..solver.errors import FleshoutError
from ..solver.export.amass import is_amass, read_amass, write_amass
from ..solver.export.choices import AMASS, EXPORT_FORMATS, GAME_FORMATS, Delivery, format_of
from ..solver.options import AXES, RANGES
from ..solver.runtime.progress_shares import begin_stage, in_shares
from ..solver.shape.virtual_markers import virtual_take
from ..solver.solution import read_solutions
from ..solver.storage.drafts import replacing
from .cursor_progress import progress_at_cursor
from .export_notes import announce_export, outdated_character_warnings, unmade_edit_warnings
from .files import FilesReader, FileWriter
from .full_flesh import QUEUE
from .running import JobOperator, PlainOperator, Work, report_warnings
from .take_jobs import selected_takes, write_marker_file
from .takes import show_newest_alone


class SolvedTakeWriter(FileWriter):
    """An operator that writes the current take, once that is solved, to a file named after it."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if JobOperator.running:
            cls.poll_message_set("The solver is busy")
            return False
        root = roles.solved_take(context)
        if not root:
            cls.poll_message_set("Solve a take first")
            return False
        figure = None if delivery.of(context.scene).figures == "body" else mistaken_character(context, root)
        if figure:
            cls.poll_message_set(
                f"This writes {root.name}, which the selected {figure.name} does not play; "
                "retarget it, or select the take that you mean"
            )
            return False
        return True

    def usual_name(self, root: bpy.types.Object) -> str:
        return root.name

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        folder = Path(self.filepath or bpy.data.filepath).parent
        name = bpy.path.clean_name(self.usual_name(roles.current_take(context)))
        if self.suffixes[0] in WRITE_SUFFIXES:
            name += "_markers"  # the take's own name is its recording's
        elif any(Path(file).name == name + self.suffixes[0] for file in self.inputs()):
            name += "_fleshed"  # or its clip's
        self.filepath = str(folder / (name + self.suffixes[0]))
        self.filter_glob = f"*{self.suffixes[0]}"
        return super().invoke(context, event)


class FLESHOUT_OT_export(SolvedTakeWriter, JobOperator):
    """Write the take as it now plays, with its flesh, for another program"""

    bl_idname = "fleshout.export"
    bl_label = "Export"

    all_takes: BoolProperty(
        name="All Takes",
        description="Write every solved take of the scene as a named action, to FBX or glTF",
        options={"SKIP_SAVE"},
    )

    @property
    def suffixes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (f".{delivery.of(bpy.context.scene).format}", *EXPORT_FORMATS, *WRITE_SUFFIXES, AMASS)

    def usual_name(self, root: bpy.types.Object) -> str:
        owner = rig_of(take_settings.of(root).character) or libraries.library_of(root)
        return f"{owner.name}_actions" if owner and self.all_takes else super().usual_name(root)

    def work(self, folder: Path) -> Work:
        context = bpy.context
        root = roles.current_take(context)
        settings = delivery.of(context.scene)
        choices = delivery.delivery_of(context.scene)
        path = self.path()
        warnings = []
        roots = [root]
        if self.all_takes:
            if format_of(path) not in GAME_FORMATS:
                raise FleshoutError(f"{path.name} has room for one take only; export several as FBX or glTF.")
            roots = roles.solved_takes_in(context.scene)
        elif settings.selected_takes and format_of(path) in GAME_FORMATS:
            roots = selected_takes(context)
        for take in roots:
            libraries.evaluate(context, take)
        with replacing(path, [*self.inputs(), *(file for take in roots for file in inputs_of(take))]) as draft:
            if format_of(path) in WRITE_SUFFIXES:
                solved = [each for each in with_companions(root) if roles.own(each, roles.RIG)]
                layout = find_layout(bpy.path.abspath(settings.marker_layout))
                markers = virtual_take(_played_motions(context, solved, choices), layout)
                warnings = yield from write_marker_file(markers, path.name, draft, folder)
            elif format_of(path) == AMASS:
                write_amass(_played_motions(context, [root], choices)[0], draft)
            else:
                character = rig_of(take_settings.of(root).character)
                cast = cast_of(context.scene, [root], choices.figures, character) if len(roots) > 1 else []
                has_bodies = not cast or not all(actor.is_character for actor in cast)
                with (
                    libraries.meshes_lent(context, roots if has_bodies else []),
                    progress_at_cursor(context) as progress,
                ):
                    warnings = export(context, roots, draft, choices, character, progress)
                warnings += [*QUEUE.unfinished_warnings(), *unbaked_warnings(context.scene, roots)]
                casts = casts_of(context.scene, roots, choices.figures, character)
                warnings += outdated_character_warnings(context.scene, list(chain.from_iterable(casts)))
        announce_export(self, f"Exported {path.name}", [*warnings, *unmade_edit_warnings(roots)])


def _played_motions(context: Any, takes: Sequence[bpy.types.Object], choices: Delivery) -> list[Motion]:
    with progress_at_cursor(context) as progress:
        shares = in_shares(takes, begin_stage(progress, "Reading the motion"))
        return [exported_motion(context.scene, take, choices.fps, choices.span, advance) for take, advance in shares]


class FLESHOUT_OT_import_solve(FilesReader, PlainOperator):
    """Bring in a saved solve, or AMASS motion on the SMPL model of the preferences"""

    bl_idname = "fleshout.import_solve"
    bl_label = "Import Solve or AMASS"

    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})
    up: EnumProperty(
        name="Up",
        description="An AMASS file's vertical axis",
        items=[(name, *wording) for name, wording in AXES.items.items()],
    )
    rate: FloatProperty(
        name="Rate", description="An AMASS file's frames a second; 0 to go by the file", min=0, max=RANGES["rate"][1]
    )

    def act(self, context: bpy.types.Context) -> None:
        paths = self.paths()
        takes = [self._read(path) for path in paths]  # all of them, before the scene changes
        for path, motions in zip(paths, takes):
            root = add_solved_take(context, motions, solve_options.model_options(motions[0]))
            note_input(root, "recording", path)
            report_warnings(self, motions[0].warnings)
        if self.options.is_invoke:
            show_newest_alone(context)

    def _read(self, path: Path) -> Sequence[Motion]:
        if is_amass(path):
            return [read_amass(path, load_model(*model_files()), self.up, self.rate)]
        return read_solutions(path, model_files())


def draw_import_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(FLESHOUT_OT_import_solve.bl_idname, text="Fleshout Solve or AMASS (.npz)")
