"""Let Blender play a compact take's packed keys, which lie between its frames."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from .animation import COMPACT, SAME_FRAME, all_curves_of, is_packed, sample_curve, unpack
from .packed_keys import PACKED
from .timing import is_time_stretched


@contextmanager
def every_sample(scene: bpy.types.Scene, needed: Sequence[bpy.types.Object], frames: Array) -> Iterator[None]:
    """For the block, have the `needed` objects move at the (F,) frames as they would with a keyframe for each sample.

    A copy stands in for each action with packed keys, so the action itself is never changed.
    """
    has_subframes = np.abs(frames - frames.round()).max(initial=0) > SAME_FRAME
    players = [obj.animation_data for obj in _with_movers(needed) if obj.animation_data]
    active = {player.action for player in players}
    in_strips = {strip.action for player in players for track in player.nla_tracks for strip in track.strips}
    with ExitStack() as stack:
        for action in active | in_strips:
            is_retimed = is_time_stretched(scene) or action in in_strips  # so that any of its keys may be played
            if action and PACKED in action and (has_subframes or is_retimed):
                _stand_in(stack, action, None if is_retimed else frames)
        yield


def _with_movers(objects: Sequence[Any]) -> set[Any]:
    """Return the objects, and all that move them: parents, armatures, and the targets of constraints and drivers."""
    found = set()
    waiting = list(objects)
    while waiting:
        obj = waiting.pop()
        if not isinstance(obj, bpy.types.Object) or obj in found:
            continue
        found.add(obj)
        constraints = [each for owner in (obj, *(obj.pose.bones if obj.pose else ())) for each in owner.constraints]
        drivers = obj.animation_data.drivers if obj.animation_data else ()
        waiting += [obj.parent, obj.find_armature()]
        waiting += [getattr(constraint, "target", None) for constraint in constraints]
        waiting += [target.id for curve in drivers for each in curve.driver.variables for target in each.targets]
    return found


def _stand_in(stack: ExitStack, action: Any, frames: Array | None) -> None:
    """Until the stack closes, replace the action with a copy that is keyed at the (F,) frames, or at every sample."""
    copy = action.copy()
    stack.callback(bpy.data.actions.remove, copy)
    copy.pop(COMPACT, None)
    for curves in all_curves_of(copy):
        for curve in curves:
            if curve.modifiers or not is_packed(curve):
                continue
            if frames is None:
                unpack(curve)
            else:
                times = np.unique(np.r_[curve.range()[:], frames].astype(np.float32))
                curves.rekey(curve.data_path, curve.array_index, times, sample_curve(curve, times))
    stack.callback(setattr, action, "use_fake_user", action.use_fake_user)  # which remapping hands over
    action.user_remap(copy)
    stack.callback(copy.user_remap, action)
