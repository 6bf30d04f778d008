"""Play several motions in turn on one take, and keep each as an action that the rig can be switched to."""

from collections.abc import Mapping, Sequence
from typing import Any

import bpy
import numpy as np

from ...solver.data.motion import Motion
from ..blender import roles
from ..blender.animation import SLOTTED, Curves
from ..blender.timing import Timing, frame_rate
from ..body.action import OWN_ACTION, key_rig, own_action
from ..body.figure import PERFORMER, shown_shape
from ..characters.keys import ACTIONS, REST_VALUES, actions_of
from . import progress
from .bake import bake
from .clip_takes import settings_of
from .marker_empties import RATE

ORIGINAL = "{} (original)"  # the new name of an action that came with a character


def retime(scene: bpy.types.Scene, root: bpy.types.Object, motion: Motion) -> None:
    """Make the take's samples those of the motion, which then plays in real time from the scene's first frame."""
    root[RATE] = motion.rate
    Timing(scene.frame_start, frame_rate(scene) / motion.rate, motion.first_frame).store(root)


def rekey_body(scene: bpy.types.Scene, root: bpy.types.Object, motion: Motion) -> None:
    """Key the motion in the body's own action. Unlike a bake, this leaves the body's shape as it is."""
    retime(scene, root, motion)
    frames = Timing.of(root).frames(motion.first_frame, motion.frame_count)
    key_rig(roles.own(root, roles.RIG), motion, shown_shape(root), frames, patch=False)


def bake_whole(context: bpy.types.Context, root: bpy.types.Object, motion: Motion) -> None:
    """Give a take that was made from a clip's first sample all of that motion."""
    settings = settings_of(root)
    if not settings.use_range:
        settings.frame_end = motion.last_frame
    retime(context.scene, root, motion)
    bake(context, root, motion)


def release_body_action(root: bpy.types.Object) -> None:
    """Keep the body's own action in the file, and have the next motion keyed in a new one."""
    rig: Any = roles.own(root, roles.RIG)
    own_action(rig).use_fake_user = True
    del rig[OWN_ACTION]
    rig.animation_data.action = None
    for bone in rig.pose.bones:  # Blender would leave each bone that the next action does not key as it is now
        bone.matrix_basis.identity()


def release_retarget(root: bpy.types.Object, action: Any) -> None:
    """Leave an action that the take gave a character to that character, so that the next retarget makes a new one."""
    root[ACTIONS] = [{"action": other} for other in actions_of(root) if other != action]


def hand_over(first: bpy.types.Object, take: bpy.types.Object, actions: Mapping[Any, Any]) -> None:
    """Give a new take the actions, by their rigs, in which the take `first` has keyed the same motion.

    That of the body serves only the same performer, as each one's bones have their own axes.
    """
    first_rig = roles.own(first, roles.RIG)
    characters = [rig for rig in actions if rig != first_rig]
    take[ACTIONS] = [{"action": actions[rig]} for rig in characters]
    for character in characters:
        progress.note_retarget(take, character)
    rig: Any = roles.own(take, roles.RIG)
    baked: Any = own_action(rig)
    if first[PERFORMER] == take[PERFORMER]:
        bpy.data.actions.remove(baked)
        rig[OWN_ACTION] = actions[first_rig]
        Curves(actions[first_rig]).play_on(rig)
    else:
        baked.name = f"{take.name} on {rig.name}"


def make_switchable(rig: Any, actions: Sequence[Any]) -> None:
    """Make each action play the same on the rig, whichever of the others played before it.

    Blender leaves a channel that nothing keys at its last value, so each action holds at rest what only others move.
    It also picks a newly assigned action's slot by the name of the one before.
    """
    all_curves = [Curves(action) for action in actions]
    paths_by_action = [curves.paths() for curves in all_curves]
    keyed = set().union(*paths_by_action)
    channels = [
        (bone.path_from_id(channel), bone.name, rest)
        for bone in rig.pose.bones
        for channel, rest in REST_VALUES.items()
    ]
    for curves, paths in zip(all_curves, paths_by_action):
        start = np.array(curves.action.frame_range[:1])
        for path, group, rest in channels:
            if path in keyed and path not in paths:
                curves.key(path, group, start, np.array([rest]))
        if SLOTTED:
            curves.slot.name_display = rig.name


def give_names(names: Mapping[Any, str]) -> list[str]:
    """Name the actions. Any other action that has one of the names gives it up; return the names that were given up."""
    holders: list[Any] = [bpy.data.actions.get((name, None)) for name in names.values()]  # of no library
    originals = [holder for holder in holders if holder and holder not in names]
    given_up = [original.name for original in originals]
    for action in names:  # one of them may have another's new name
        action.name = f"~{action.session_uid}"
    for original in originals:
        original.name = ORIGINAL.format(original.name)
    for action, name in names.items():
        action.name = name
    return given_up
