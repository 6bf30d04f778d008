"""How far a take has come, so that the panel can offer the next step."""

import zlib

import bpy

from ...solver.data.motion import Motion
from ..blender import roles
from ..characters.keys import actions_of, shared_actions
from ..characters.members import rig_of
from ..characters.staleness import needs_retarget
from ..export.cast import with_companions
from ..settings import take_settings

CORRECTED = "fleshout_corrected"  # on a take whose labels changed since its solve
SOLVE = "fleshout_solve"  # a solve's checksum, on its take and each action that it gave, or until version 5 their rigs


def note_correction(recording: bpy.types.Object) -> None:
    for take in with_companions(recording):
        take[CORRECTED] = True


def note_solve(root: bpy.types.Object, motion: Motion) -> None:
    root.pop(CORRECTED, None)
    root[SOLVE] = f"{zlib.crc32(motion.translations.tobytes() + motion.tissue.tobytes()):x}"


def note_retarget(root: bpy.types.Object, rig: bpy.types.Object) -> None:
    shared_actions(root, rig)[-1][SOLVE] = root.get(SOLVE, "")


def has_latest_solve(root: bpy.types.Object, rig: bpy.types.Object) -> bool:
    """Return whether the character's rig has an action from the take as it is now solved."""
    actions = shared_actions(root, rig)
    given = actions[-1].get(SOLVE, rig.get(SOLVE)) if actions else None
    return given == root.get(SOLVE, "")


def character_lacks_others(scene: bpy.types.Scene, root: bpy.types.Object) -> bool:
    """Return whether the take has a character, which has yet to get another of the scene's takes."""
    character = take_settings.of(root).character
    if not (character and character.name in scene.objects):
        return False
    rig = rig_of(character)
    received = set(actions_of(rig)) if rig else set()
    return any(received.isdisjoint(actions_of(take)) for take in roles.solved_takes_in(scene) if take != root)


def next_step(scene: bpy.types.Scene, root: bpy.types.Object) -> str:
    """Return the name of the operator that the take is due for."""
    if not roles.own(root, roles.RIG) or root.get(CORRECTED):
        return "solve"
    character = take_settings.of(root).character
    if character and character.name in scene.objects:
        rig = rig_of(character)
        if not rig or not has_latest_solve(root, rig) or needs_retarget(root, rig):
            return "retarget"
    return "export"
