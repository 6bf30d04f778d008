"""Bring takes into the scene: from File > Import, by drag and drop, from an armature, or the sample."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, IntProperty, StringProperty

from ..scene.characters.character_settings import read_joints
from ..scene.settings.clip_settings import CLIP_FORM, FleshoutName
from ..scene.settings.forms import Form
from ..scene.take.choice import animated_armature
from ..scene.take.clip_origins import ClipOrigin
from ..solver.capture.registry import READ_SUFFIXES, file_filter, is_clip
from ..solver.capture.take import CLIP_FORMATS
from ..solver.declarations import Place
from ..solver.errors import FleshoutError, counted, listed
from ..solver.options import Options
from ..solver.retarget.bone_map import BoneMap, read_bone_map
from ..solver.runtime.worker import Job
from . import refusals
from .files import FilesReader, absolute_path
from .intake import Intake, Offer
from .refusals import REFUSAL
from .running import JobOperator, Work

IMPORT_FORM = Form(Options, (Place.MARKER_IMPORT,))
TAKE_SUFFIXES = (*CLIP_FORMATS, *READ_SUFFIXES)
DIALOG_WIDTH = 420  # pixels


@IMPORT_FORM.add_properties
class ReadingOperator(JobOperator):
    """An operator with the options that overrule what is found in a file."""

    bone_map: StringProperty(
        name="Bone Map",
        description="The path of a preset for a clip's bones; empty to find them",
        options={"SKIP_SAVE"},
    )

    def preset(self) -> BoneMap:
        return read_bone_map(absolute_path(self.bone_map)) if self.bone_map else {}


class TakeImporter(FilesReader, ReadingOperator):
    filter_glob: StringProperty(default=file_filter(TAKE_SUFFIXES), options={"HIDDEN"})
    solve: BoolProperty(
        name="Solve Markers", description="Also solve markers into a body, as a clip always is", options={"SKIP_SAVE"}
    )
    action: StringProperty(
        name="Action",
        description="One of a clip's actions by name, or all. If this is empty, a file with several lists them",
        options={"SKIP_SAVE"},
    )
    actions: CollectionProperty(type=FleshoutName, options={"HIDDEN", "SKIP_SAVE"})  # several, by name

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        if self.filepath or self.files:  # dropped
            return self.execute(context)
        return super().invoke(context, event)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "solve")
        self.layout.prop(self, "action")
        self.layout.prop(self, "bone_map")
        IMPORT_FORM.draw(self.layout, self, Place.MARKER_IMPORT)

    def work(self, folder: Path) -> Work:
        paths = self.paths()
        actions = list(filter(None, [self.action, *self.actions.keys()]))
        clips = [ClipOrigin.of_file(path, *actions) for path in paths if is_clip(path)]
        intake = Intake(self, folder, IMPORT_FORM.read(self), self.preset())
        yield from intake.run(clips, [path for path in paths if not is_clip(path)], self.solve)
        self.changed_scene = intake.has_takes
        if intake.offers:
            # A timer, since the solver counts as busy until this operator has ended.
            bpy.app.timers.register(partial(_offer, bpy.context.window, intake.offers, self._given_options()))

    def _given_options(self) -> dict[str, Any]:
        names = [name for widget in IMPORT_FORM.widgets.values() for name in widget.properties()]
        return {name: getattr(self, name) for name in (*names, "bone_map")}


def _offer(window: bpy.types.Window, offers: Sequence[Offer], given: dict[str, Any]) -> None:
    """Open the dialog in which the user chooses among the actions."""
    is_of_one_file = len({each.path for each in offers}) == 1
    rows = [
        {
            "name": action,
            "file": str(path),
            "note": "" if is_of_one_file else path.name,
            "seconds": seconds,
            "chosen": True,
        }
        for path, action, seconds in offers
    ]
    operators: Any = bpy.ops
    with bpy.context.temp_override(window=window):
        operators.fleshout.import_actions("INVOKE_DEFAULT", True, actions=rows, **given)


class FLESHOUT_OT_import_take(TakeImporter):
    """Choose clips (FBX, BVH, glTF or .blend) or marker takes (C3D, TRC, CSV or TSV), and get each as a body"""

    bl_idname = "fleshout.import_take"
    bl_label = "Import to Fleshout"


class FLESHOUT_OT_import_c3d(TakeImporter):
    """Bring a marker take in as animated markers, or a clip as an animated body"""

    bl_idname = "fleshout.import_c3d"
    bl_label = "Import C3D"


class FleshoutOfferedAction(bpy.types.PropertyGroup):
    """A row in the list of actions to import. Its name is the action's."""

    file: StringProperty(name="File", description="The path of the clip that has it")
    note: StringProperty(name="Note", description="The file's name, if the list is of several")
    seconds: FloatProperty(name="Seconds", description="How long it lasts")
    chosen: BoolProperty(name="Import", description="Make a take of this action", default=True)


class FLESHOUT_OT_import_actions(ReadingOperator):
    """Make a take of each of the chosen actions"""

    bl_idname = "fleshout.import_actions"
    bl_label = "Choose Actions"
    bl_options = {"UNDO", "INTERNAL"}

    actions: CollectionProperty(type=FleshoutOfferedAction, options={"SKIP_SAVE"})
    active_action: IntProperty(name="Action", description="Tick it to import it", options={"SKIP_SAVE"})
    choose_all: BoolProperty(name="All", description="Tick or untick every action", default=True, options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        self._had_all = self.choose_all
        names = listed(dict.fromkeys(Path(row.file).name for row in self.actions))
        return context.window_manager.invoke_props_dialog(
            self, width=DIALOG_WIDTH, title=f"Actions of {names}", confirm_text="Import"
        )

    def check(self, context: bpy.types.Context) -> bool:
        """Keep the checkbox All and the rows in step, whichever was clicked."""
        if self.choose_all != self._had_all:
            for row in self.actions:
                row.chosen = self.choose_all
        self.choose_all = self._had_all = all(row.chosen for row in self.actions)
        return True

    def draw(self, context: bpy.types.Context) -> None:
        chosen = [row for row in self.actions if row.chosen]
        heading = self.layout.row()
        heading.prop(self, "choose_all")
        seconds = sum(row.seconds for row in chosen)
        heading.label(text=f"{len(chosen)} of {counted(len(self.actions), 'action')}, {seconds:.1f} s")
        self.layout.template_list("FLESHOUT_UL_actions", "", self, "actions", self, "active_action", rows=12)

    def work(self, folder: Path) -> Work:
        by_file: dict[str, list[str]] = {}
        for row in self.actions:
            if row.chosen:
                by_file.setdefault(row.file, []).append(row.name)
        if not by_file:
            raise FleshoutError("No action is ticked; import the file again, and tick some.")
        clips = [ClipOrigin.of_file(absolute_path(file), *names) for file, names in by_file.items()]
        yield from Intake(self, folder, IMPORT_FORM.read(self), self.preset()).run(clips)


class FLESHOUT_OT_take_from_armature(ReadingOperator):
    """Make a take of all that this armature plays, to clean up or put on another character. It stays as it is"""

    bl_idname = "fleshout.take_from_armature"
    bl_label = "Use as a Take"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select an animated armature or its mesh, outside Edit Mode")
        return bool(animated_armature(context)) and not context.mode.startswith("EDIT") and super().poll(context)

    def work(self, folder: Path) -> Work:
        origin = ClipOrigin.of_armature(animated_armature(bpy.context))
        yield from Intake(self, folder, IMPORT_FORM.read(self), self.preset()).run([origin])


class FLESHOUT_OT_retry_clip(JobOperator):
    """Read what was refused again, with this bone map and these settings"""

    bl_idname = "fleshout.retry_clip"
    bl_label = "Try Again"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("No clip was refused")
        return bool(REFUSAL.origins) and super().poll(context)

    def work(self, folder: Path) -> Work:
        settings = refusals.settings()
        yield from Intake(self, folder, CLIP_FORM.read(settings), read_joints(settings.joints)).run(REFUSAL.origins[:])


class FLESHOUT_OT_sample(JobOperator):
    """Simulate a short workout, and solve it into a body"""

    bl_idname = "fleshout.sample"
    bl_label = "Try the Sample"

    def work(self, folder: Path) -> Work:
        path = folder / "sample.c3d"
        yield Job("simulate", path.name, {"out": path})
        yield from Intake(self, folder, options={}).run([], [path])


def _is_over_tab(context: bpy.types.Context) -> bool:
    region = context.region
    return bool(region and region.type == "UI" and region.active_panel_category == "Fleshout")


class FLESHOUT_FH_c3d(bpy.types.FileHandler):
    """Blender offers this beside its own handlers. It would hide the menu for a dropped .blend, so it leaves those."""

    bl_label = "Fleshout Take"
    bl_import_operator = FLESHOUT_OT_import_take.bl_idname
    bl_file_extensions = ";".join(suffix for suffix in TAKE_SUFFIXES if suffix != ".blend")

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        is_over_scene = context.area is not None and context.area.type in ("VIEW_3D", "OUTLINER")
        return is_over_scene and not _is_over_tab(context)


class FLESHOUT_FH_tab(bpy.types.FileHandler):
    """What is dropped on the Fleshout tab is meant for Fleshout, even a .blend."""

    bl_label = "Fleshout Take"
    bl_import_operator = FLESHOUT_OT_import_take.bl_idname
    bl_file_extensions = ";".join(TAKE_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return _is_over_tab(context)


def draw_menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    text = "Fleshout Take (.fbx, .bvh, .glb, .blend, .c3d, .trc, .csv, .tsv)"
    menu.layout.operator(FLESHOUT_OT_import_take.bl_idname, text=text)
