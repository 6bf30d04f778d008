"""Tell whether an action, or the choices for its flesh and its swing, have changed since they were simulated.

The panel asks at every redraw, so this never plays the scene, and it can remember each action until that is edited.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ..blender.animation import Curves, curve_keys, playing_strips
from ..blender.timing import frame_rate
from ..characters import character_settings
from ..clips.clip_skeletons import skeleton_of_rig
from ..secondary.chain_settings import changed_choices
from .artists_curves import artists_curves
from .channels import SIMULATED_FOR, played_actions, stamp_of
from .stored_basis import basis_checksum

# SIMULATED_FOR is a group of checksums:
#   keys      of the animator's curves
#   choices   of the character's settings, and of the scene's rate
#   around    of what else moved the rig, if this was its active action

OWNER = "fleshout_simulated"  # on a rig: each `action` that was simulated for it
TISSUE_PATHS = '["tissue_'  # a simulation fades these curves at the floor
KEY_FIELDS = (("handle_left", 2, np.float32), ("handle_right", 2, np.float32), ("interpolation", 1, np.int32))

KeysChecksum = Callable[[Any, Any], str]
_remembered: dict[int, str] = {}  # by the action's `session_uid`


def keys_checksum(rig: Any, action: Any) -> str:
    """Return text that changes with any of the animator's keys, with their handles and with the action's range."""
    checksum = zlib.crc32(repr(action.use_frame_range and (action.use_cyclic, action.frame_range[:])).encode())
    for curve in artists_curves(rig, action):
        if curve.data_path.startswith(TISSUE_PATHS):
            continue
        modifiers = [(modifier.type, modifier.mute) for modifier in curve.modifiers]
        checksum = zlib.crc32(repr((curve.mute, modifiers)).encode() + curve_keys(curve).tobytes(), checksum)
        for name, size, kind in KEY_FIELDS:
            values = np.empty(size * len(curve.keyframe_points), kind)
            curve.keyframe_points.foreach_get(name, values)
            checksum = zlib.crc32(values.tobytes(), checksum)
    return f"{checksum:x}"


def remembered_checksum(rig: Any, action: Any) -> str:
    """Return the same as `keys_checksum`, but work it out only once until `forget` is called."""
    if action.session_uid not in _remembered:
        _remembered[action.session_uid] = keys_checksum(rig, action)
    return _remembered[action.session_uid]


def forget(action: Any = None) -> None:
    """Forget the checksum of an action that was edited, or of all."""
    if action:
        _remembered.pop(action.session_uid, None)
    else:
        _remembered.clear()


def source_of_flesh(scene: bpy.types.Scene, rig: Any, action: Any) -> dict[str, str]:
    """Return what to note once the action is simulated. `action` is None for a layer that is yet to be made."""
    source = {"keys": keys_checksum(rig, action)} if action else {}
    source["choices"] = _choices_checksum(scene, rig)
    if action is None or action == _active_action(rig):
        source["around"] = _around_checksum(rig, keys_checksum)
    return source


def note_source(rig: Any, action: Any, source: dict[str, str]) -> None:
    action[SIMULATED_FOR] = source if "keys" in source else source | {"keys": keys_checksum(rig, action)}
    listed = _listed_actions(rig)
    rig[OWNER] = [{"action": each} for each in (listed if action in listed else [*listed, action])]
    forget(action)


@contextmanager
def staying_fresh(action: Any) -> Iterator[None]:
    """Keep the flesh of an action up to date, while the block stores its keys in another form."""
    noted = action.get(SIMULATED_FOR)
    owners = other_owners(None, action) if noted else []
    was_fresh = owners and noted["keys"] == keys_checksum(owners[0], action)
    yield
    if was_fresh:
        action[SIMULATED_FOR]["keys"] = keys_checksum(owners[0], action)
        forget(action)


def simulated_actions(rig: Any) -> list[Any]:
    """Return the actions whose flesh or swing was simulated for the rig, and has not been taken out since.

    The animator's duplicates of those count too, unless another rig has them.
    """
    listed = _listed_actions(rig)
    fitting = [action for action in bpy.data.actions if OWNER in rig and _fits(rig, action) and action not in listed]
    others = [obj for obj in bpy.data.objects if obj.get(OWNER) and obj != rig] if fitting else []
    taken = {action for obj in others for action in (*_listed_actions(obj), *played_actions(obj))}
    return listed + [action for action in fitting if action not in taken]


def _listed_actions(rig: Any) -> list[Any]:
    actions = (entry["action"] for entry in rig.get(OWNER, []))
    return [action for action in actions if action and SIMULATED_FOR in action]


def _fits(rig: Any, action: Any) -> bool:
    """Return whether the action was simulated for the rig's shape keys, or has only a swing as the rig has."""
    stamp = stamp_of(action)
    return SIMULATED_FOR in action and (stamp.basis if stamp else None) == basis_checksum(rig)


def other_owners(rig: Any, action: Any) -> list[Any]:
    """Return the other rigs whose flesh or swing the action holds."""
    return [obj for obj in bpy.data.objects if obj != rig and obj.users_collection and action in _listed_actions(obj)]


def outdated_actions(scene: bpy.types.Scene, rig: Any, checksum_of: KeysChecksum = keys_checksum) -> list[Any]:
    """Return the simulated actions that have been edited since, or whose settings have."""
    choices = _choices_checksum(scene, rig)
    outdated = []
    for action in simulated_actions(rig):
        source = action[SIMULATED_FOR]
        is_same = source["choices"] == choices and source["keys"] == checksum_of(rig, action)
        if is_same and "around" in source and action == _active_action(rig):
            is_same = source["around"] == _around_checksum(rig, checksum_of)
        if not is_same:
            outdated.append(action)
    return outdated


def _active_action(obj: Any) -> Any:
    curves = Curves.playing_on(obj)
    return curves.action if curves else None


def _choices_checksum(scene: bpy.types.Scene, rig: Any) -> str:
    settings = character_settings.of(rig)
    flesh = character_settings.FLESH_FORM.read(settings)
    choices = [sorted(flesh.items()), settings.secondary_motion, changed_choices(settings.chains), frame_rate(scene)]
    return f"{zlib.crc32(repr(choices).encode()):x}"


def _around_checksum(rig: Any, checksum_of: KeysChecksum) -> str:
    """Include the rig's NLA strips, and the actions of its parents and of its constraints' targets."""
    strips = [strip for strip in playing_strips(rig) if strip.action]
    state: list[Any] = [
        (checksum_of(rig, strip.action), strip.frame_start, strip.frame_end, strip.blend_type, strip.mute)
        for strip in strips
    ]
    others = [_active_action(obj) for obj in skeleton_of_rig(rig, rig.name).movers if obj != rig]
    state += [checksum_of(rig, action) for action in others if action]
    return f"{zlib.crc32(repr(state).encode()):x}"
