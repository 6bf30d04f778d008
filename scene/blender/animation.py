"""Keyframes in bulk, on the plain actions of Blender 4.3 and the slotted ones of 4.4 and later."""

from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array

SLOTTED = bpy.app.version >= (4, 4)
SAME_FRAME = 0.005
MOST_KEYS = 40_000  # a longer curve on whole frames is kept as samples, in under a quarter of the memory
CONSTANT, LINEAR = 0, 1  # values of Keyframe.interpolation


class Curves:
    """An object's curves in one action."""

    def __init__(self, action: bpy.types.Action, slot: Any = None, kind: Any = "OBJECT") -> None:
        self.action = action
        self._channels: Any = action
        if SLOTTED:
            self.slot = slot or (action.slots[0] if action.slots else action.slots.new(kind, action.name))
            layer = action.layers[0] if action.layers else action.layers.new("Layer")
            strip: Any = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
            self._channels = strip.channelbag(self.slot, ensure=True)

    @staticmethod
    def playing_on(obj: bpy.types.Object) -> "Curves | None":
        playing = obj.animation_data
        if playing is None or playing.action is None or (SLOTTED and playing.action_slot is None):
            return None
        return Curves(playing.action, playing.action_slot if SLOTTED else None)

    def play_on(self, obj: bpy.types.Object) -> None:
        playing = obj.animation_data_create()
        playing.action = self.action
        if SLOTTED:
            playing.action_slot = self.slot

    def find(self, path: str, index: int = 0) -> bpy.types.FCurve | None:
        return self._channels.fcurves.find(path, index=index)

    def key(
        self, path: str, group: str, frames: Array, values: Array, interpolation: int = LINEAR, patch: bool = False
    ) -> None:
        """Replace a property's curves with (K, components) values at (K,) frames; with `patch`, only in their span."""
        groups = self._channels.groups
        for index, column in enumerate(values.T):
            curve = self.find(path, index) or self._channels.fcurves.new(path, index=index)
            if not curve.group:
                curve.group = groups.get(group) or groups.new(group)
            old, new = curve_keys(curve) if patch else np.empty((0, 2)), np.c_[frames, column]
            new = np.r_[old[old[:, 0] < frames[0] - SAME_FRAME], new, old[old[:, 0] > frames[-1] + SAME_FRAME]]
            _set_keys(curve, new, interpolation)

    def key_steps(self, path: str, group: str, frames: Array, values: Array, patch: bool = False) -> None:
        """(F,) values that hold. Each change is keyed halfway between two samples."""
        changes = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1]
        half = (frames[-1] - frames[0]) / (2 * len(frames) - 2) if len(frames) > 1 else 0.5
        times, steps = np.r_[frames[changes] - half, frames[-1]], values[np.r_[changes, -1]]
        if not (patch and (old := self.find(path)) and old.range()[0] < times[0]):
            times[0] = frames[0]  # so that the action's range is the take's
        if patch and (old := self.find(path)) and old.range()[1] > frames[-1] + half:
            times[-1], steps[-1] = frames[-1] + half, sample_steps(old, frames[-1:] + 2 * half)[0]
        self.key(path, group, times, steps[:, None], CONSTANT, patch)

    def paths(self) -> set[str]:
        return {curve.data_path for curve in self._channels.fcurves}

    def remove(self, path: str) -> None:
        if curve := self.find(path):
            self._channels.fcurves.remove(curve)

    def clear(self) -> None:
        self._channels.fcurves.clear()

    def rescale(self, path: str, factor: float, shifts: Array) -> None:
        for index, shift in enumerate(shifts):
            if curve := self.find(path, index):
                scaled = curve_keys(curve) * (1, factor) + (0, shift)
                if curve.sampled_points:
                    _set_keys(curve, scaled, LINEAR)
                else:
                    curve.keyframe_points.foreach_set("co", scaled.astype(np.float32).ravel())
                    curve.update()


def _set_keys(curve: bpy.types.FCurve, values: Array, interpolation: int) -> None:
    """(K, 2) frames and values."""
    if curve.sampled_points:
        curve.convert_to_keyframes(0, 1)
    keys = curve.keyframe_points
    keys.clear()
    keys.add(len(values))
    keys.foreach_set("co", values.astype(np.float32).ravel())
    keys.foreach_set("interpolation", np.full(len(values), interpolation, np.int32))
    if (
        len(values) > MOST_KEYS
        and interpolation == LINEAR
        and np.abs(values[:, 0] - values[:, 0].round()).max() < SAME_FRAME
    ):
        curve.convert_to_samples(round(values[0, 0]), round(values[-1, 0]) + 1)
    else:
        curve.update()


def animated_paths(obj: bpy.types.Object) -> set[str]:
    """What the object's action and its NLA strips key."""
    if not (playing := obj.animation_data):
        return set()
    strips: Any = [strip for track in playing.nla_tracks if not track.mute for strip in track.strips]
    users = [user for user in (playing, *strips) if user.action and not (SLOTTED and user.action_slot is None)]
    return {path for user in users for path in Curves(user.action, user.action_slot if SLOTTED else None).paths()}


def played_span(obj: bpy.types.Object) -> tuple[float, float] | None:
    """The first and last frame of the object's action and its NLA strips."""
    curves, playing = Curves.playing_on(obj), obj.animation_data
    strips = [strip for track in playing.nla_tracks if not track.mute for strip in track.strips] if playing else []
    ends = [frame for strip in strips for frame in (strip.frame_start, strip.frame_end)]
    ends += curves.action.frame_range[:] if curves else []
    return (min(ends), max(ends)) if ends else None


def sample_curve(curve: bpy.types.FCurve, frames: Array) -> Array:
    """The curve's (F,) values. Asking Blender is slow, so only frames that have no key are asked for."""
    keys, values, on_key = curve_keys(curve), np.empty(len(frames)), np.zeros(len(frames), bool)
    if len(keys) and not curve.modifiers:
        nearest = np.searchsorted(keys[:, 0], frames - SAME_FRAME).clip(max=len(keys) - 1)
        values[:], on_key = keys[nearest, 1], np.abs(keys[nearest, 0] - frames) < SAME_FRAME
    values[~on_key] = [curve.evaluate(frame) for frame in frames[~on_key].tolist()]
    return values


def sample_steps(curve: bpy.types.FCurve, frames: Array) -> Array:
    """The (F,) values of a curve that holds each key until the next."""
    keys = curve_keys(curve)
    if curve.modifiers or not len(keys):
        return sample_curve(curve, frames)
    return keys[(np.searchsorted(keys[:, 0], frames + SAME_FRAME) - 1).clip(0), 1]


def curve_keys(curve: bpy.types.FCurve) -> Array:
    """(K, 2) frames and values."""
    points: Any = curve.sampled_points or curve.keyframe_points
    keys = np.empty((len(points), 2), np.float32)
    points.foreach_get("co", keys.ravel())
    return keys
