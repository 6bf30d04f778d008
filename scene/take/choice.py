"""Tell when the active object is another figure than the one that an operator would act on.

The panel goes on showing the last take while a character is active, so that the take can be put on it. An operator
that overwrites, deletes or exports must not mistake that take for what the user has selected.
"""

from typing import Any

import bpy

from ..blender import roles
from ..characters.keys import actions_of
from ..characters.members import is_candidate, rig_of
from ..clips.clip_skeletons import skeleton_of_rig
from ..clips.played_animation import is_animated
from ..settings import take_settings


def other_figure(context: bpy.types.Context, root: bpy.types.Object) -> Any:
    """Return the active character, or copy of a rig, by its armature if it has one. Return None for anything else."""
    active = context.view_layer.objects.active
    if not active:
        return None
    if not is_candidate(active):
        rig = rig_of(active)
        is_copy = roles.take_of(active) and rig != roles.own(root, roles.RIG)
        return rig if is_copy else None
    for obj in (active, *active.children_recursive):
        if rig := rig_of(obj):
            return rig
    is_chosen_character = active == take_settings.of(root).character
    is_animated_mesh = active.type == "MESH" and _is_animated(active)
    return active if is_chosen_character or is_animated_mesh else None


def unrelated_character(context: bpy.types.Context, root: bpy.types.Object) -> Any:
    """Return the selected character if it is animated, and has nothing to do with this take."""
    figure = other_figure(context, root)
    if not (figure and figure.type == "ARMATURE" and _is_animated(figure)):
        return None
    is_selected = context.view_layer.objects.active.select_get()  # a deselected object stays the active one
    if not is_selected or figure == rig_of(take_settings.of(root).character):
        return None
    recording = roles.recording_of(root)
    own_actions = {action for take in (recording, *recording.children) for action in actions_of(take)}
    return figure if own_actions.isdisjoint(actions_of(figure)) else None


def mistaken_character(context: bpy.types.Context, root: bpy.types.Object) -> Any:
    """Return the unrelated character, unless the take was read from it. In Pose Mode that one stays selected."""
    figure = unrelated_character(context, root)
    return None if figure == take_settings.of(root).clip.armature else figure


def rig_in_family(obj: Any) -> Any:
    """Return the rig of the character that the object is a part or the parent of, or None."""
    family = (obj, *obj.children_recursive) if obj and is_candidate(obj) else (obj,)
    return next((rig for rig in map(rig_of, family) if rig and is_candidate(rig)), None)


def animated_armature(context: bpy.types.Context) -> Any:
    """Return the active character's armature if it is animated. With no character active, return the only such one."""
    objects = context.view_layer.objects
    picked = rig_in_family(objects.active)
    rigs = [picked] if picked else [obj for obj in objects if obj.type == "ARMATURE" and is_candidate(obj)]
    animated = [rig for rig in rigs if rig.pose and is_animated(skeleton_of_rig(rig, rig.name))]
    return animated[0] if len(animated) == 1 else None


def _is_animated(obj: bpy.types.Object) -> bool:
    animation_data = obj.animation_data
    if not animation_data:
        return False
    return bool(animation_data.action) or any(track.strips for track in animation_data.nla_tracks)
