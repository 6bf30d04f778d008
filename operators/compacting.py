"""Switch a take between compact keys and a keyframe for every sample."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from ..scene.blender import roles
from ..scene.blender.animation import COMPACT, Curves, all_curves_of, key_anew
from ..scene.body.action import capture_action, own_action
from ..scene.characters.keys import actions_of
from ..scene.editing.capture_actions import CAPTURE
from ..scene.export.cast import with_companions
from ..scene.flesh.freshness import staying_fresh
from ..scene.props.prop_empties import props_of
from ..scene.take.compaction import form_for, form_of_empties, form_of_rigs
from ..scene.take.reports import last_report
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
        root[COMPACT] = form_for(last_report(root).get("frames", 0)) if self.compact else ""
        roles.raise_version(root)
        for action, form in _actions_with_forms(root).items():
            with staying_fresh(action):
                for curves in all_curves_of(action):
                    curves.keep_compact(form)
                    for curve in curves:
                        key_anew(curve)
        context.scene.frame_set(context.scene.frame_current, subframe=context.scene.frame_subframe)


def _actions_with_forms(root: bpy.types.Object) -> dict[Any, str]:
    """Return the actions that Fleshout has keyed for a recording, each with the form that it is to have."""
    forms: dict[Any, str] = {}
    for empty in (*roles.markers_of(root), *props_of(root).values()):
        if curves := Curves.playing_on(empty):
            forms |= dict.fromkeys((curves.action, empty.get(CAPTURE)), form_of_empties(root))
    for take in with_companions(root):
        forms |= dict.fromkeys(actions_of(take), form_of_rigs(root))
        if rig := roles.own(take, roles.RIG):
            forms |= dict.fromkeys((own_action(rig), capture_action(rig)), form_of_rigs(root))
    return {action: form for action, form in forms.items() if action and not action.library}
