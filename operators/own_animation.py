"""Give a character's own animation flesh and secondary motion, with no take, and take them off again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from ..scene.characters.character_names import figure_named
from ..scene.characters.members import is_candidate, members_of
from ..scene.export.own_casts import own_casts
from ..scene.export.writing import export_casts
from ..scene.flesh import freshness
from ..scene.flesh.channels import played_actions
from ..scene.flesh.figures import wants_full_flesh
from ..scene.flesh.freshness import outdated_actions, simulated_actions
from ..scene.flesh.own_actions import OwnActions
from ..scene.flesh.own_flesh import outcome_line, removable_actions, remove_flesh, swing_and_read
from ..scene.flesh.plays import Play, with_session_uid
from ..scene.flesh.resting_figure import check_not_in_edit_mode
from ..scene.settings import delivery
from ..scene.take.choice import animated_armature, rig_in_family
from ..scene.take.inputs import files_in_use, inputs_of
from ..solver.errors import FleshoutError, counted, listed
from ..solver.export.choices import EXPORT_FORMATS, GAME_FORMATS, format_of
from ..solver.storage.drafts import replacing
from .cursor_progress import progress_at_cursor
from .export_notes import announce_export
from .files import FileWriter
from .full_flesh import QUEUE, give_flesh
from .running import JobOperator, PlainOperator, Work, report_warnings


def figure_property() -> Any:
    return StringProperty(name="Figure", description="An object's name", options={"SKIP_SAVE", "HIDDEN"})


def simulate_character(
    operator: JobOperator, rig: Any, plays_of: Callable[[Any], Sequence[Play]], folder: Path
) -> Work:
    """Give the character's plays their secondary motion, and then their flesh."""
    name = rig.name
    full = wants_full_flesh(rig)
    shots, warnings = yield from swing_and_read(rig, plays_of, folder)
    report_warnings(operator, warnings)
    operator.done_so_far = f"{name} has any secondary motion, and no new flesh"
    if shots:
        yield from give_flesh(operator, shots[0], full, folder, further=shots[1:])


class FLESHOUT_OT_add_flesh(JobOperator):
    """Give the character's own animation flesh and secondary motion. Its bones' keys stay as they are"""

    bl_idname = "fleshout.add_flesh"
    bl_label = "Add Flesh"

    figure: figure_property()
    action: StringProperty(
        name="Action",
        description="An action's name, or all. Empty is what the character plays, and what is out of date",
        options={"SKIP_SAVE", "HIDDEN"},
    )

    def work(self, folder: Path) -> Work:
        rig = _character(bpy.context, self.figure)
        uid = rig.session_uid
        names, warnings = OwnActions(bpy.context.scene, rig).chosen([self.action] if self.action else [], rig.name)
        report_warnings(self, warnings)
        yield from simulate_character(self, rig, lambda rig: OwnActions(bpy.context.scene, rig).plays(names), folder)
        self.report({"INFO"}, f"Simulated {listed(names)}. {outcome_line(with_session_uid(bpy.data.objects, uid))}")


class FLESHOUT_OT_remove_flesh(PlainOperator):
    """Take the flesh and the secondary motion off the character's own actions"""

    bl_idname = "fleshout.remove_flesh"
    bl_label = "Remove Flesh"

    figure: figure_property()
    action: StringProperty(name="Action", description="An action's name; empty for all", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return FLESHOUT_OT_add_flesh.poll(context)

    def act(self, context: bpy.types.Context) -> None:
        rig = _character(context, self.figure)
        check_not_in_edit_mode([rig, *members_of(context.scene, [rig]).meshes])
        actions = [action for action in removable_actions(rig) if self.action in ("", action.name)]
        if not actions:
            raise FleshoutError(f"{self.action or rig.name} has no flesh that Add Flesh gave it, so none is removed.")
        for action in actions:
            QUEUE.withdraw(rig.session_uid, action.session_uid)
        remove_flesh(context, rig, actions)


class FLESHOUT_OT_export_actions(FileWriter, PlainOperator):
    """Write the character with each action that has flesh, as a named animation. USD and Alembic hold one"""

    bl_idname = "fleshout.export_actions"
    bl_label = "Export Actions"
    bl_options = set()

    figure: figure_property()

    @property
    def suffixes(self) -> tuple[str, ...]:  # type: ignore[override]
        chosen = f".{delivery.of(bpy.context.scene).format}"
        return (chosen, *EXPORT_FORMATS) if chosen in EXPORT_FORMATS else EXPORT_FORMATS

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return FLESHOUT_OT_add_flesh.poll(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[Any]:
        name = bpy.path.clean_name(Path(bpy.data.filepath).stem or self.figure or "character")
        self.filepath = str(Path(self.filepath or bpy.data.filepath).parent / f"{name}_fleshed{self.suffixes[0]}")
        self.filter_glob = f"*{self.suffixes[0]}"
        return super().invoke(context, event)

    def act(self, context: bpy.types.Context) -> None:
        scene = context.scene
        rig = _character(context, self.figure)
        path = self.path()
        actions = OwnActions(scene, rig)
        simulated = simulated_actions(rig)
        if format_of(path) not in GAME_FORMATS:
            simulated = [action for action in played_actions(rig) if action in simulated][:1]
        names = actions.names_of(simulated)
        if not names:
            raise FleshoutError(f"{rig.name} plays no action that has flesh; click Add Flesh first.")
        choices = replace(delivery.delivery_of(scene), figures=None)
        with replacing(path, [*inputs_of(rig), *files_in_use()]) as draft, progress_at_cursor(context) as progress:
            warnings = export_casts(context, own_casts(scene, rig, actions.plays(names)), draft, choices, progress)
        if outdated := actions.names_of(action for action in outdated_actions(scene, rig) if action in simulated):
            warnings.append(f"The flesh of {listed(outdated)} is out of date; update it, and export again.")
        summary = f"Exported {counted(len(names), 'action')} to {path.name}"
        announce_export(self, summary, [*warnings, *QUEUE.unfinished_warnings()])


def _character(context: bpy.types.Context, name: str) -> Any:
    """Return the rig of the character that is named, or else of the one that `own_character` means."""
    obj = figure_named(context.scene, name) if name else own_character(context) or context.view_layer.objects.active
    if not (obj and is_candidate(obj)):
        advice = f"The scene has no character {name}; give the name of its rig or mesh."
        raise FleshoutError(advice if name else "No character is active; select its rig or its mesh.")
    rig = rig_in_family(obj)
    if not rig:
        raise FleshoutError(f"{obj.name} has no rig, so no animation for its flesh to follow; rig and animate it.")
    return members_of(context.scene, [rig]).rig


def own_character(context: bpy.types.Context) -> Any:
    """Return the active character's rig, or else the scene's only animated one. It may be None."""
    return rig_in_family(context.view_layer.objects.active) or animated_armature(context)


@bpy.app.handlers.persistent
def forget_edited_actions(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    for update in depsgraph.updates if depsgraph.id_type_updated("ACTION") else ():
        if isinstance(update.id, bpy.types.Action):
            freshness.forget(update.id.original)


@bpy.app.handlers.persistent
def forget_all_actions(*_: object) -> None:
    freshness.forget()


# Each list of Blender's handlers, with the one that tells the panel to look at the actions' keys again.
HANDLERS: list[tuple[Any, Any]] = [
    (bpy.app.handlers.depsgraph_update_post, forget_edited_actions),
    (bpy.app.handlers.undo_post, forget_all_actions),
    (bpy.app.handlers.redo_post, forget_all_actions),
    (bpy.app.handlers.load_post, forget_all_actions),
]
