"""Lay changed values over some of an action's keys, and lift them off again.

The action then plays by itself, with no constraint, driver or strip. It remembers the keys under the layer.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ..blender.animation import SAME_FRAME, Curves, curve_keys, sample_channel, unmuted_strips

# On an action, a list with a group of properties for each changed channel:
#   path, frames   its data path, and the (R,) frames that the layer keys
#   below, above   its (R · C,) values there, without and with the layer
#   was_keyed      (R,) whether it had a key there
UNFIXED = "fleshout_unfixed"
SMALLEST_CHANGE = 2e-6  # of a channel's values; less is the rounding of single precision


class ChannelChange(NamedTuple):
    """A property of C components in R frames."""

    owner: bpy.types.Object
    action: bpy.types.Action
    path: str
    below: Array  # (R, C) as it is keyed
    above: Array  # (R, C) with the layer


def lay_layer(changes: Sequence[ChannelChange], frames: Array) -> None:
    """Key the changes at (R,) frames, in actions that have no layer. Each run of frames must end unchanged."""
    records: dict[Any, list[dict[str, Any]]] = {}
    for change in changes:
        if abs(change.above - change.below).max() < SMALLEST_CHANGE * max(1, abs(change.below).max()):
            continue
        curves = Curves(change.action)
        times, values = _keys_of(curves, change.path, change.below[0])
        is_kept = ~_is_among(times, frames)
        _replace_keys(curves, change.path, np.r_[times[is_kept], frames], np.r_[values[is_kept], change.above])
        arrays = {"frames": frames, "below": change.below, "above": change.above, "was_keyed": _is_among(frames, times)}
        record = {name: array.astype(np.float32).ravel() for name, array in arrays.items()}
        records.setdefault(change.action, []).append(record | {"path": change.path})
    for action, channels in records.items():
        action[UNFIXED] = channels
        action.update_tag()


def lift_layer(action: Any) -> None:
    """Bring back the keys from under the action's layer, if it has one. What the animator has added to them stays."""
    for record in action.get(UNFIXED, ()):
        curves = Curves(action)
        frames = np.array(record["frames"])
        below, above = (np.reshape(record[name], (len(frames), -1)) for name in ("below", "above"))
        if not (path := _present_path(curves, record["path"], frames, above)):
            continue
        times, values = _keys_of(curves, path, below[0])
        is_layer = _is_among(times, frames)
        rows = _nearest(times[is_layer], frames)
        edits = values[is_layer] - above[rows]
        values[is_layer] = below[rows] + edits
        is_kept = ~is_layer
        is_kept[is_layer] = (np.array(record["was_keyed"])[rows] > 0) | edits.any(axis=1)
        if is_kept.any():
            _replace_keys(curves, path, times[is_kept], values[is_kept])
        else:
            _unkey(curves, path, below[0])
    if UNFIXED in action:
        del action[UNFIXED]
        action.update_tag()


def _unkey(curves: Curves, path: str, value: Array) -> None:
    """Remove a channel that only the layer keyed. Blender would leave its property at the last value that it played."""
    curves.remove(path)
    for obj in bpy.data.objects:
        users: Any = (obj.animation_data, *unmuted_strips(obj)) if obj.animation_data else ()
        if any(user.action == curves.action for user in users):
            with suppress(ValueError):  # another rig that plays it may lack the bone
                obj.path_resolve(path)[:] = value.tolist()


def _present_path(curves: Curves, path: str, frames: Array, values: Array) -> str | None:
    """Return the path of a channel, or None if it was deleted. That of a renamed bone is known by its (R, C) values."""
    paths = curves.paths()
    if path in paths:
        return path
    for other in paths:
        if other.endswith(path.rpartition(".")[2]):
            is_same = (sample_channel(curves, other, values[0], frames) == values).all(axis=1)
            if is_same.mean() > 0.5:  # the animator may have changed some keys
                return other
    return None


def _keys_of(curves: Curves, path: str, unkeyed: Array) -> tuple[Array, Array]:
    """Return the (K,) frames at which any component of a property is keyed, and its (K, C) values there."""
    components = filter(None, (curves.find(path, index) for index in range(len(unkeyed))))
    times = np.unique(np.concatenate([np.zeros(0), *(curve_keys(curve)[:, 0] for curve in components)]))
    return times, sample_channel(curves, path, unkeyed, times)


def _replace_keys(curves: Curves, path: str, times: Array, values: Array) -> None:
    order = np.argsort(times)
    curves.key(path, "Fixes", times[order], values[order], exact=True)


def _nearest(times: Array, others: Array) -> Array:
    """Return, for each of (K,) frames, the index of the nearest of the ascending (R,) others."""
    return np.interp(times, others, np.arange(len(others))).round().astype(int)


def _is_among(times: Array, others: Array) -> Array:
    """Return (N,) whether each of the times is in the same frame as one of the others."""
    if not len(others):
        return np.zeros(len(times), bool)
    return abs(others[_nearest(times, others)] - times) < SAME_FRAME
