"""Switch a take between compact keys and a keyframe for every sample."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from ..scene.blender import roles
from ..scene.blender.animation import COMPACT, EVERY_SAMPLE, Curves, key_anew, unmuted_strips
from ..scene.body.action import capture_action, own_action
from ..scene.characters.keys import actions_of, shared_actions
from ..scene.editing.capture_actions import CAPTURE
from ..scene.export.cast import with_companions
from ..scene.flesh.freshness import staying_fresh
from ..scene.props.prop_empties import props_of
from ..scene.take.compaction import form_for, form_of_empties, form_of_rigs
from ..scene.take.reports import last_report
from .cursor_progress import progress_at_cursor
from .running import JobOperator, PlainOperator


class FLESHOUT_OT_compact_keys(PlainOperator):
    """Keep only the keys that the scene's frames show, and pack the others. Solves, edits and exports still use all"""

    bl_idname = "fleshout.compact_keys"
    bl_label = "Compact Keys"

    compact: BoolProperty(
        name="Compact", description="Otherwise every sample gets a keyframe", default=True, options={"SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        if properties.compact:
            return ""
        return (
            "This long take is keyed on whole frames, and its bones may be sampled. Give every sample a keyframe, "
            "to key its bones by hand or to play it in slow motion. That takes up to six times the memory"
        )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Choose a take of this file, while the solver is idle")
        root = roles.current_take(context)
        return bool(root and not root.library and not JobOperator.running)

    def act(self, context: bpy.types.Context) -> None:
        root = roles.recording_of(roles.current_take(context))
        root[COMPACT] = form_for(last_report(root).get("frames", 0)) if self.compact else EVERY_SAMPLE
        roles.raise_version(root)
        forms = _actions_with_forms(root)
        with progress_at_cursor(context) as progress:
            for index, (action, form) in enumerate(forms.items()):
                progress("Keying", index / len(forms))
                with staying_fresh(action):
                    key_anew(action, form)
        context.scene.frame_set(context.scene.frame_current, subframe=context.scene.frame_subframe)


def _actions_with_forms(root: bpy.types.Object) -> dict[Any, str]:
    """Return the actions that Fleshout has keyed for a recording and their played copies, each with its new form."""
    forms: dict[Any, Any] = {}
    for empty in (*roles.markers_of(root), *props_of(root).values()):
        curves = Curves.playing_on(empty)
        actions: list[Any] = [curves and curves.action, empty.get(CAPTURE), *_played_long_actions(empty)]
        forms |= dict.fromkeys(actions, form_of_empties(root))
    for take in with_companions(root):
        actions = actions_of(take)
        rigs = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and shared_actions(take, obj)]
        if body_rig := roles.own(take, roles.RIG):
            rigs.append(body_rig)
            actions += [own_action(body_rig), capture_action(body_rig)]
        actions += [action for rig in rigs for action in _played_long_actions(rig)]
        forms |= dict.fromkeys(actions, form_of_rigs(root))
    return {action: form for action, form in forms.items() if action and not action.library}


def _played_long_actions(obj: bpy.types.Object) -> list[Any]:
    """Return the long takes' actions that the object plays. A copy is known by the form that it has inherited."""
    players: Any = (obj.animation_data, *unmuted_strips(obj)) if obj.animation_data else ()
    return [player.action for player in players if player.action and COMPACT in player.action]
