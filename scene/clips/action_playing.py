"""Have a skeleton play one action alone, and afterwards be as it was."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ..blender.action_switching import play_only
from ..characters.keys import REST_VALUES
from .clip_skeletons import ClipSkeleton
from .keyed_actions import KeyedAction

POSED = ("pose.bones[", "key_blocks[")
AT_REST = REST_VALUES | {"value": 0}  # the channels of a bone, and a shape key's

Paths = Mapping[Any, Collection[str]]  # data paths, by their rig or shape keys


@contextmanager
def playing_alone(skeleton: ClipSkeleton, action: KeyedAction, stale: Paths) -> Iterator[None]:
    """For the block, let nothing but the action animate the skeleton's objects and their ancestors.

    Blender leaves a channel that an action does not key as the action before left it. So the `stale` paths are put
    at rest, and nothing else animates their owners either.
    """
    with ExitStack() as stack:
        for owner in dict.fromkeys([*skeleton.carriers, *action.curves, *stale]):
            curves = action.curves.get(owner)
            for path in curves.paths() if curves else ():
                _keep_value(stack, owner, path)
            if curves or owner.animation_data:
                play_only(stack, owner, curves)
        for owner, paths in stale.items():
            keyed = action.curves[owner].paths() if owner in action.curves else ()
            for path in set(paths).difference(keyed):
                _put_at_rest(stack, owner, path)
        yield


def posed_paths(actions: Iterable[KeyedAction]) -> Paths:
    """Return the paths of the bones and the shape keys that any of the actions may have left posed."""
    posed: dict[Any, set[str]] = defaultdict(set)
    for action in actions:
        for owner, curves in action.curves.items():
            if paths := {path for path in curves.paths() if path.startswith(POSED)}:
                posed[owner] |= paths
    return dict(posed)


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


def _put_at_rest(stack: ExitStack, owner: Any, path: str) -> None:
    part_path, _, channel = path.rpartition(".")
    if channel not in AT_REST:
        return
    try:
        part = owner.path_resolve(part_path)
    except ValueError:  # the action keys a bone that this rig lacks
        return
    _keep_value(stack, owner, path)
    setattr(part, channel, AT_REST[channel])
