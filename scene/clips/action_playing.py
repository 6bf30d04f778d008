"""Have a skeleton play one action alone, and afterwards be as it was."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ..blender.action_switching import play_only
from ..blender.animation import TRANSFORM_CHANNELS
from .clip_skeletons import ClipSkeleton
from .keyed_actions import KeyedAction


@contextmanager
def playing_alone(skeleton: ClipSkeleton, action: KeyedAction, stale: Collection[str]) -> Iterator[None]:
    """For the block, let nothing but the action animate the skeleton's objects and their ancestors.

    Blender leaves a channel that an action does not key as the action before left it. So the `stale` paths of the
    armature's bones are put at rest.
    """
    with ExitStack() as stack:
        for obj in dict.fromkeys([*skeleton.carriers, *action.curves]):
            curves = action.curves.get(obj)
            for path in curves.paths() if curves else ():
                _keep_value(stack, obj, path)
            if curves or obj.animation_data:
                play_only(stack, obj, curves)
        for path in stale:
            _put_at_rest(stack, skeleton.rig, path)
        yield


def _keep_value(stack: ExitStack, obj: Any, path: str) -> None:
    """Give the property at a data path its present value again when the stack closes, if the object has it."""
    try:
        value = obj.path_resolve(path)
        prop = obj.path_resolve(path, False)
    except ValueError:
        return
    value = value[:] if hasattr(value, "__len__") and not isinstance(value, str) else value
    if path.endswith('"]'):  # a custom property
        owner_path, _, quoted = path.rpartition('["')
        owner = obj.path_resolve(owner_path) if owner_path else obj
        stack.callback(owner.__setitem__, bpy.utils.unescape_identifier(quoted[:-2]), value)
    elif hasattr(prop, "data"):
        stack.callback(setattr, prop.data, path.rpartition(".")[2], value)


def _put_at_rest(stack: ExitStack, rig: Any, path: str) -> None:
    bone_path, _, channel = path.rpartition(".")
    if channel not in TRANSFORM_CHANNELS:
        return
    try:
        bone = rig.path_resolve(bone_path)
    except ValueError:  # the action keys a bone that this rig lacks
        return
    _keep_value(stack, rig, path)
    setattr(bone, channel, bone.bl_rna.properties[channel].default_array)
