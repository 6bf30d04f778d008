"""Read and write keyframes in bulk, on the plain actions of Blender 4.3 and the slotted ones of 4.4 and later."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from . import packed_keys

SLOTTED = bpy.app.version >= (4, 4)  # whether an action keeps its curves in a channelbag for each slot
SAME_FRAME = 0.005  # frames; Blender rounds a key's time to single precision, so times this close count as one
MAX_KEYFRAMES = 40_000  # a longer curve on whole frames is kept as samples, in under a quarter of the memory
WHOLE_FRAMES = "fleshout_whole_frames"  # on an action that is keyed on whole frames alone, and on its take
COMPACT = "fleshout_compact"  # on a long take and on its actions: one of these three forms
AS_KEYFRAMES = "keyframes"  # a long curve has a keyframe in each frame, and its other keys are packed
AS_SAMPLES = "samples"  # likewise, but with a sample in each frame, which takes 16 bytes and cannot be dragged
EVERY_SAMPLE = ""  # not compact, by the animator's choice: a curve of any length has a keyframe for each key
LONG_CURVE = 4_000  # keys; a curve with fewer keeps them all as keyframes, even in a compact action
WORTH_PACKING = 0.75  # the share of its keyframes to which packing must bring a curve down
SOLVED_PRECISION = 2.0**-20  # a micrometre, or 0.0001° in a quaternion; the bits below would double the packed size
KEPT_DECIMALS = 6  # values that agree in as many are the same but for the rounding of single precision
TRANSFORM_CHANNELS = (  # the properties that place an object
    *("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"),
    *("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale"),
)
KEYFRAME_STYLE = (  # the properties of a keyframe beside its time and value
    *("type", "interpolation", "easing", "back", "amplitude", "period"),
    *("handle_left_type", "handle_right_type", "handle_left", "handle_right"),
)

# The values of Keyframe.interpolation, which `foreach_set` takes only as numbers.
CONSTANT = 0
LINEAR = 1


class Curves:
    """The F-curves with which one action animates one object, or one mesh's shape keys."""

    def __init__(self, action: bpy.types.Action, slot: Any = None, kind: Any = "OBJECT") -> None:
        """Use the action's first slot unless `slot` is given. An action with none gets one for the ID type `kind`."""
        self.action = action
        self._channels: Any = action  # whatever has `fcurves` and `groups`; from Blender 5 an action has neither
        if SLOTTED:
            self.slot = slot or _first_slot(action, kind)
            self._channels = _channelbag(action, self.slot)

    @staticmethod
    def playing_on(obj: bpy.types.Object) -> "Curves | None":
        """Return the curves of the object's active action, or None if it has none."""
        return curves_assigned_to(obj.animation_data) if obj.animation_data else None

    def play_on(self, obj: bpy.types.Object) -> None:
        """Make this the object's active action."""
        animation_data = obj.animation_data_create()
        animation_data.action = self.action
        if SLOTTED:
            animation_data.action_slot = self.slot

    def __iter__(self) -> Iterator[bpy.types.FCurve]:
        return iter(self._channels.fcurves)

    def find(self, path: str, index: int = 0) -> bpy.types.FCurve | None:
        return self._channels.fcurves.find(path, index=index)

    def key(
        self,
        path: str,
        group: str,
        frames: Array,
        values: Array,
        interpolation: int = LINEAR,
        patch: bool = False,
        exact: bool = False,
    ) -> None:
        """Replace a property's keys with (K, components) values at (K,) frames.

        With `patch`, the keys before and after those frames stay. `group` is the channel group of a new curve.
        Values that will be kept as samples are rounded to SOLVED_PRECISION, unless they are to be `exact`.
        """
        if self.action.get(COMPACT) == AS_SAMPLES and len(frames) > LONG_CURVE and not exact:
            values = np.round(values / SOLVED_PRECISION) * SOLVED_PRECISION
        groups = self._channels.groups
        for index, component in enumerate(values.T):
            curve = self.find(path, index) or self._channels.fcurves.new(path, index=index)
            if not curve.group:
                curve.group = groups.get(group) or groups.new(group)
            keys = np.stack([frames, component], axis=1, dtype=np.float32)
            if self.action.get(WHOLE_FRAMES):
                keys = _on_whole_frames(keys, interpolation)
            if patch:
                old_keys = curve_keys(curve)
                earlier = old_keys[old_keys[:, 0] < keys[0, 0] - SAME_FRAME]
                later = old_keys[old_keys[:, 0] > keys[-1, 0] + SAME_FRAME]
                keys = np.r_[earlier, keys, later]
            _set_keys(curve, keys, interpolation)

    def rekey(self, path: str, index: int, frames: Array, values: Array) -> None:
        """Replace one curve's keys and modifiers with (F,) values at (F,) frames, keyed where they change."""
        curve = self.find(path, index) or self._channels.fcurves.new(path, index=index)
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
        _set_keys(curve, np.c_[frames, values][beside_a_change(values[:, None])], LINEAR)

    def keep_to_whole_frames(self, is_wanted: bool) -> None:
        """Say whether all that is keyed from now on is to be sampled on whole frames."""
        if is_wanted:
            self.action[WHOLE_FRAMES] = True
        else:
            self.action.pop(WHOLE_FRAMES, None)

    def keep_compact(self, form: str | None) -> None:
        """Give the form of the long curves that are keyed from now on. A short take has none."""
        if form is None:
            self.action.pop(COMPACT, None)
        else:
            self.action[COMPACT] = form

    def key_changes(self, path: str, group: str, frames: Array, values: Array) -> None:
        """Replace a property's keys with (F, components) values at (F,) frames, but only where those change."""
        keyed = beside_a_change(values.round(KEPT_DECIMALS))
        self.key(path, group, frames[keyed], values[keyed])

    def key_steps(self, path: str, group: str, frames: Array, values: Array, patch: bool = False) -> None:
        """Key (F,) values at (F,) evenly spaced frames as a step function, which has a key only where it changes.

        Each change is keyed halfway between two samples, so that any frame shows the value of its nearest sample.
        """
        changes = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1]
        half_step = (frames[-1] - frames[0]) / (2 * len(frames) - 2) if len(frames) > 1 else 0.5
        key_frames = np.r_[frames[changes] - half_step, frames[-1]]
        key_values = values[np.r_[changes, -1]]

        old_curve = self.find(path) if patch else None
        has_earlier_keys = old_curve and old_curve.range()[0] < key_frames[0]
        has_later_keys = old_curve and old_curve.range()[1] > frames[-1] + half_step
        if not has_earlier_keys:
            key_frames[0] = frames[0]  # so that the action's range is the take's
        if has_later_keys:  # the last key returns to the value that follows the patch
            key_frames[-1] = frames[-1] + half_step
            key_values[-1] = sample_steps(old_curve, frames[-1:] + 2 * half_step)[0]
        self.key(path, group, key_frames, key_values[:, None], CONSTANT, patch)

    def paths(self) -> set[str]:
        return {curve.data_path for curve in self._channels.fcurves}

    def remove(self, path: str) -> None:
        """Remove the curves of all of a property's components."""
        for curve in [curve for curve in self if curve.data_path == path]:
            packed_keys.forget(curve)
            self._channels.fcurves.remove(curve)

    def clear(self) -> None:
        for curve in self:
            packed_keys.forget(curve)
        self._channels.fcurves.clear()

    def rescale(self, path: str, factor: float, shifts: Array) -> None:
        """Replace each keyed value v of a property's component i with factor · v + shifts[i]."""
        for index, shift in enumerate(shifts):
            curve = self.find(path, index)
            if not curve:
                continue
            _unpack_if_eased(curve)
            if curve.sampled_points or is_packed(curve):
                _set_keys(curve, curve_keys(curve) * (1, factor) + (0, shift), LINEAR)
                continue
            points = np.empty((len(curve.keyframe_points), 2), np.float32)
            for name in ("co", "handle_left", "handle_right"):  # in place, so that each key keeps its interpolation
                curve.keyframe_points.foreach_get(name, points.ravel())
                points[:, 1] = float(factor) * points[:, 1].astype(float) + shift
                curve.keyframe_points.foreach_set(name, points.ravel())
            curve.update()


def beside_a_change(values: Array) -> Array:
    """Return which of the (F, N) values need a key: the ends, and those that differ from a neighbour."""
    changes = np.r_[True, np.diff(values, axis=0).any(axis=1), True]
    return changes[:-1] | changes[1:]


def all_curves_of(action: bpy.types.Action) -> list[Curves]:
    """Return the curves of each of the action's slots."""
    return [Curves(action, slot) for slot in action.slots] if SLOTTED else [Curves(action)]


def _first_slot(action: bpy.types.Action, id_type: Any) -> Any:
    return action.slots[0] if action.slots else action.slots.new(id_type, action.name)


def _channelbag(action: bpy.types.Action, slot: Any) -> Any:
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip: Any = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    return strip.channelbag(slot, ensure=True)


def curves_assigned_to(user: Any) -> Curves | None:
    """Return the curves that an object's animation data or an NLA strip plays. An action without a slot plays none."""
    if user.action is None:
        return None
    if not SLOTTED:
        return Curves(user.action)
    return None if user.action_slot is None else Curves(user.action, user.action_slot)


def _set_keys(curve: bpy.types.FCurve, keys: Array, interpolation: int) -> None:
    """Replace all of the curve's keys with (K, 2) frames and values."""
    keys = keys.astype(np.float32)
    packed_keys.forget(curve)
    form = curve.id_data.get(COMPACT)
    may_sample = form != EVERY_SAMPLE
    if form and interpolation == LINEAR and len(keys) > LONG_CURVE:
        as_samples = form == AS_SAMPLES and keys[0, 0] >= 0  # Blender misreads samples before frame zero
        shown = packed_keys.shown_keys(keys, fills_gaps=as_samples)
        if (as_samples and not np.array_equal(shown, keys)) or len(shown) < WORTH_PACKING * len(keys):
            packed_keys.pack(curve, keys, shown)
            keys = shown
            may_sample = False  # the packed keys hold only for as long as the curve keeps exactly these
        if as_samples:
            _set_samples(curve, keys)
            return

    _set_keyframes(curve, keys, interpolation)
    frames = keys[:, 0]
    if may_sample and len(keys) > MAX_KEYFRAMES and interpolation == LINEAR and _are_whole(frames):
        curve.convert_to_samples(round(frames[0]), round(frames[-1]) + 1)
    else:
        curve.update()


def _set_keyframes(curve: bpy.types.FCurve, keys: Array, interpolation: int) -> None:
    if curve.sampled_points:
        curve.convert_to_keyframes(0, 1)  # samples cannot be cleared, so they are turned into a few keys first
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    points.foreach_set("co", keys.ravel())
    points.foreach_set("interpolation", np.full(len(keys), interpolation, np.int32))


def _set_samples(curve: bpy.types.FCurve, keys: Array) -> None:
    """Replace the curve's keys with (K, 2) samples, one in each frame. The first and the last may lie between two."""
    _set_keyframes(curve, keys[:1], LINEAR)  # only a curve with a keyframe can be turned into samples
    curve.convert_to_samples(0, len(keys))
    curve.sampled_points.foreach_set("co", keys.ravel())
    curve.id_data.update_tag()


def is_packed(curve: bpy.types.FCurve) -> bool:
    """Return whether the curve has packed keys besides its own."""
    return packed_keys.record_of(curve, own_keys(curve)) is not None


def key_anew(action: bpy.types.Action, form: str) -> None:
    """Give the action's long curves the same keys in another form. A curve with an eased segment keeps keyframes."""
    for curves in all_curves_of(action):
        curves.keep_compact(form)
        for curve in curves:
            _unpack_if_eased(curve)
            is_long = len(curve.keyframe_points) > LONG_CURVE and _is_linear(curve)
            if is_long or curve.sampled_points or is_packed(curve):
                _set_keys(curve, curve_keys(curve), LINEAR)
    if form == EVERY_SAMPLE:
        action.pop(packed_keys.PACKED, None)  # those of curves that were renamed or deleted


def unpack(curve: bpy.types.FCurve) -> None:
    """Give the curve a keyframe for each of its keys. The segments that the animator has eased keep their shape."""
    keys = curve_keys(curve)
    own_starts, starts = _eased_segments(curve, keys)
    styles = {}
    for own_index, index in zip(np.r_[own_starts, own_starts + 1].tolist(), np.r_[starts, starts + 1].tolist()):
        keyframe = curve.keyframe_points[own_index]
        styles[index] = {name: copy(getattr(keyframe, name)) for name in KEYFRAME_STYLE}
    for index in np.setxor1d(starts, starts + 1).tolist():  # automatic handles would turn toward their new neighbours
        styles[index] |= {"handle_left_type": "FREE", "handle_right_type": "FREE"}
    for index in np.setdiff1d(starts + 1, starts).tolist():
        styles[index]["interpolation"] = "LINEAR"

    packed_keys.forget(curve)
    _set_keyframes(curve, keys, LINEAR)
    for index, style in styles.items():
        for name, value in style.items():
            setattr(curve.keyframe_points[index], name, value)
    curve.update()


def _unpack_if_eased(curve: bpy.types.FCurve) -> None:
    """Packing a curve again would make all of its segments straight."""
    if not _is_linear(curve) and is_packed(curve):
        unpack(curve)


def set_curve_values(curve: bpy.types.FCurve, values: Array) -> None:
    """Give the curve's keys (K,) other values. They keep their times and their interpolation."""
    _unpack_if_eased(curve)
    keys = curve_keys(curve)
    keys[:, 1] = values
    if is_packed(curve):
        _set_keys(curve, keys, LINEAR)
    else:
        points: Any = curve.sampled_points or curve.keyframe_points
        points.foreach_set("co", keys.ravel())
        curve.update()
    curve.id_data.update_tag()


def _are_whole(frames: Array) -> bool:
    return np.abs(frames - frames.round()).max(initial=0) < SAME_FRAME


def _on_whole_frames(keys: Array, interpolation: int) -> Array:
    """Return (K, 2) keys on whole frames, at which they have the values that the given ones give there."""
    frames, values = keys.T
    if _are_whole(frames):
        return np.c_[frames.round(), values]
    if interpolation == CONSTANT:
        whole = np.ceil(frames - SAME_FRAME)
        return np.c_[whole, values][np.append(np.diff(whole) > 0, True)]  # of those on one frame, the last counts
    whole = np.arange(round(frames[0]), round(frames[-1]) + 1)
    return np.c_[whole, np.interp(whole, frames, values)]


def unmuted_strips(obj: bpy.types.Object) -> list[bpy.types.NlaStrip]:
    """Return the strips of the object's NLA tracks that are not muted."""
    if not obj.animation_data:
        return []
    return [strip for track in obj.animation_data.nla_tracks if not track.mute for strip in track.strips]


def playing_strips(obj: bpy.types.Object) -> list[bpy.types.NlaStrip]:
    """Return the strips that play: none that is muted, and only those of a soloed track if there is one."""
    if not (obj.animation_data and obj.animation_data.use_nla):
        return []
    return [strip for strip in soloed_strips(obj) or unmuted_strips(obj) if not strip.mute]


def soloed_strips(obj: Any) -> list[bpy.types.NlaStrip]:
    return [strip for track in obj.animation_data.nla_tracks if track.is_solo for strip in track.strips]


def is_blended(animation_data: Any) -> bool:
    """Return whether the active action is mixed with what lies under it, and does not replace that."""
    return animation_data.action_blend_type != "REPLACE" or animation_data.action_influence < 1


def animated_paths(obj: bpy.types.Object) -> set[str]:
    """Return the data paths that the object's action and its NLA strips key."""
    if not obj.animation_data:
        return set()
    paths = set[str]()
    for user in (obj.animation_data, *unmuted_strips(obj)):
        if curves := curves_assigned_to(user):
            paths |= curves.paths()
    return paths


def played_span(obj: bpy.types.Object) -> tuple[float, float] | None:
    """Return the first and last frame of the object's action and its NLA strips, or None if it has neither."""
    ends = [frame for strip in unmuted_strips(obj) for frame in (strip.frame_start, strip.frame_end)]
    if curves := Curves.playing_on(obj):
        ends += curves.action.frame_range[:]
    return (min(ends), max(ends)) if ends else None


def sample_curve(curve: bpy.types.FCurve, frames: Array) -> Array:
    """Return the curve's (F,) values at (F,) frames.

    `FCurve.evaluate` takes one frame a call and is slow, so frames on a key or between linear keys are read from those.
    """
    keys = curve_keys(curve)
    values = np.empty(len(frames))
    is_known = np.zeros(len(frames), bool)
    if len(keys) and not curve.modifiers:
        next_keys = np.searchsorted(keys[:, 0], frames - SAME_FRAME).clip(max=len(keys) - 1)
        values[:] = keys[next_keys, 1]
        is_known = np.abs(keys[next_keys, 0] - frames) < SAME_FRAME
        is_between = ~is_known & (keys[0, 0] < frames) & (frames < keys[-1, 0])
        if is_between.any():
            _, eased_starts = _eased_segments(curve, keys)
            is_between &= ~np.isin(next_keys - 1, eased_starts)
            values[is_between] = np.interp(frames[is_between], *keys.T)
            is_known |= is_between
    values[~is_known] = [curve.evaluate(frame) for frame in frames[~is_known].tolist()]
    return values


def _is_linear(curve: bpy.types.FCurve) -> bool:
    """Return whether the curve runs straight from each of its keys to the next."""
    return bool((_interpolations(curve) == LINEAR).all())


def _interpolations(curve: bpy.types.FCurve) -> Array:
    interpolations = np.empty(len(curve.keyframe_points), np.int32)
    curve.keyframe_points.foreach_get("interpolation", interpolations)
    return interpolations


def _eased_segments(curve: bpy.types.FCurve, keys: Array) -> tuple[Array, Array]:
    """Find the segments that are not linear, and have no packed key in them.

    Return the indices at which they start, among the curve's own keyframes and among all of its (K, 2) `keys`.
    """
    own_starts = np.flatnonzero(_interpolations(curve)[:-1] != LINEAR)
    if not len(own_starts):
        return own_starts, own_starts
    own_frames = own_keys(curve)[:, 0]
    starts = (np.searchsorted(keys[:, 0], own_frames[own_starts], "right") - 1).clip(0, len(keys) - 2)
    has_same_ends = (keys[starts, 0] == own_frames[own_starts]) & (keys[starts + 1, 0] == own_frames[own_starts + 1])
    return own_starts[has_same_ends], starts[has_same_ends]


def sample_channel(curves: Curves | None, path: str, unkeyed: Any, frames: Array) -> Array:
    """Return a property's (F, components) values at (F,) frames. A component without a curve is as in `unkeyed`."""
    columns = []
    for index, value in enumerate(np.atleast_1d(unkeyed)):
        curve = curves and curves.find(path, index)
        columns.append(sample_curve(curve, frames) if curve and not curve.mute else np.full(len(frames), value))
    return np.transpose(columns)


def sample_steps(curve: bpy.types.FCurve, frames: Array) -> Array:
    """Return the (F,) values at (F,) frames of a curve that holds each key until the next."""
    keys = curve_keys(curve)
    if curve.modifiers or not len(keys):
        return sample_curve(curve, frames)
    previous_keys = np.searchsorted(keys[:, 0], frames + SAME_FRAME) - 1
    return keys[previous_keys.clip(0), 1]


def curve_keys(curve: bpy.types.FCurve) -> Array:
    """Return the (K, 2) frames and values of the curve's keys or samples, with any that are packed."""
    return packed_keys.unpacked(curve, own_keys(curve))


def own_keys(curve: bpy.types.FCurve) -> Array:
    """Return the (K, 2) keys or samples that Blender plays. They show any change, and are quicker to read."""
    points: Any = curve.sampled_points or curve.keyframe_points
    keys = np.empty((len(points), 2), np.float32)
    points.foreach_get("co", keys.ravel())
    return keys
