"""Give a character's own animation flesh and secondary motion, with no take, and take them off again."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from ..scene.characters.members import is_candidate, members_of, rig_of
from ..scene.flesh import freshness
from ..scene.flesh.figures import wants_full_flesh
from ..scene.flesh.own_actions import OwnActions
from ..scene.flesh.own_flesh import removable_actions, remove_flesh, swing_and_read
from ..scene.flesh.plays import Play
from ..scene.flesh.resting_figure import check_not_in_edit_mode
from ..solver.errors import FleshoutError, listed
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
        name = rig.name
        names, warnings = OwnActions(bpy.context.scene, rig).chosen([self.action] if self.action else [], name)
        report_warnings(self, warnings)
        yield from simulate_character(self, rig, lambda rig: OwnActions(bpy.context.scene, rig).plays(names), folder)
        self.report({"INFO"}, f"Simulated {listed(names)} on {name}")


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


def _character(context: bpy.types.Context, name: str) -> Any:
    """Return the rig of the character that is named, or else of the active one."""
    obj = context.scene.objects.get(name) if name else context.view_layer.objects.active
    if not (obj and is_candidate(obj)):
        advice = f"The scene has no character {name}; give the name of its rig or mesh."
        raise FleshoutError(advice if name else "No character is active; select its rig or its mesh.")
    rig = character_rig(obj)
    if not rig:
        raise FleshoutError(f"{obj.name} has no rig, so no animation for its flesh to follow; rig and animate it.")
    return members_of(context.scene, [rig]).rig


def character_rig(obj: Any) -> Any:
    """Return the rig of the character that the object is a part or the parent of, or None."""
    family = (obj, *obj.children_recursive) if obj and obj.type == "EMPTY" and not rig_of(obj) else (obj,)
    return next((rig for rig in map(rig_of, family) if rig and is_candidate(rig)), None)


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
