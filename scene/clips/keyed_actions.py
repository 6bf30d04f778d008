"""Find the actions that move a skeleton. One action of a file may be several in Blender, on different objects."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ..blender.animation import SLOTTED, TRANSFORM_CHANNELS, Curves, all_curves_of, curve_keys, curves_assigned_to
from .clip_skeletons import ClipSkeleton

BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]')
OWN_SHARE = 0.5  # of the bones that an action keys; a rig that has as many of them can play it


@dataclass(frozen=True, eq=False)
class KeyedAction:
    """The curves with which one animation moves each of some objects."""

    curves: dict[Any, Curves]  # by object; the skeleton's own come first

    @cached_property
    def key_frames(self) -> Array:
        """The (K,) sorted frames on which any curve has a key."""
        return key_frames_of(list(self.curves.values()))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first and last frame: the action's manual range if it has one, or else that of the keys."""
        own = next(iter(self.curves.values())).action
        if own.use_frame_range:
            return own.frame_start, own.frame_end
        ranges = [curve.range() for curves in self.curves.values() for curve in curves if not curve.is_empty]
        return min(first for first, _ in ranges), max(last for _, last in ranges)


def key_frames_of(all_curves: Sequence[Curves]) -> Array:
    """Return the (K,) sorted frames on which any of the curves has a key."""
    distinct = {curve_keys(curve)[:, 0].tobytes() for curves in all_curves for curve in curves}
    return np.unique(np.frombuffer(b"".join(distinct), np.float32)).astype(float)


def gltf_actions(skeleton: ClipSkeleton) -> dict[str, KeyedAction]:
    """Return a glTF's animations. Its importer stashes each on an NLA track of its name, on each object it moves."""
    found: dict[str, dict[Any, Curves]] = {}
    for obj in _own_first(skeleton):
        for track in reversed(obj.animation_data.nla_tracks if obj.animation_data else ()):
            for curves in _curves_of_strips(track.strips):
                found.setdefault(track.name, {})[obj] = curves
    return _those_that_move(found)


def fbx_actions(skeleton: ClipSkeleton, actions: Collection[Any], takes: Sequence[str]) -> dict[str, KeyedAction]:
    """Return an FBX's takes. Its importer makes an action Object|Take|Layer for each object and layer, in order.

    Blender cuts a long name short, and numbers one that is taken. Only a take's first layer is played.
    """
    found: dict[str, dict[Any, Curves]] = {take: {} for take in takes}
    in_order = sorted(actions, key=lambda action: action.session_uid)
    for obj in _own_first(skeleton):
        for action in in_order:
            name = re.sub(r"\.\d{3}$", "", action.name)
            full_names = {take: f"{obj.name}|{take}" for take in takes if obj not in found[take]}
            whole = [take for take, full in full_names.items() if f"{action.name}|".startswith(f"{full}|")]
            cut = [take for take, full in full_names.items() if full.startswith(name)]
            if fitting := sorted(whole, key=len, reverse=True) or cut:
                found[fitting[0]][obj] = Curves(action)
    short_names = {take: take.rpartition("|")[2] for take in takes}  # Blender's exporter calls a take Object|Action
    own_takes = [take for take in takes if not _is_for_another(take, skeleton, takes)]
    counts = Counter(short_names[take] for take in own_takes)
    return _those_that_move(
        {short_names[take] if counts[short_names[take]] == 1 else take: found[take] for take in own_takes}
    )


def _is_for_another(take: str, skeleton: ClipSkeleton, takes: Sequence[str]) -> bool:
    """Return whether Blender exported this take for another object. It keys the skeleton too, which stands still."""
    owners = tuple(f"{re.sub(r'[.][0-9]{3}$', '', obj.name)}" for obj in skeleton.carriers)
    is_own = {each: re.sub(r"\.\d{3}$", "", each.partition("|")[0]) in owners for each in takes if "|" in each}
    return any(is_own.values()) and not is_own.get(take, True)


def blender_actions(skeleton: ClipSkeleton, names: dict[Any, str]) -> dict[str, KeyedAction]:
    """Return those of the named actions that the skeleton plays or could play, with their slots for other objects."""
    main = skeleton.main
    assigned = {curves.action: curves for curves in assigned_curves(main)}
    found = {}
    for action, name in names.items():
        own = assigned.get(action) or _fitting_curves(action, skeleton)
        if own:
            others = {obj: _companion(action, obj, main) for obj in skeleton.movers if obj != main}
            found[name] = {main: own} | {obj: curves for obj, curves in others.items() if curves}
    return _those_that_move(found)


def assigned_curves(obj: Any) -> list[Curves]:
    """Return the curves of all the object's NLA strips, stashed ones too, and then of its active action."""
    if not obj.animation_data:
        return []
    strips = [strip for track in obj.animation_data.nla_tracks for strip in track.strips]
    return _curves_of_strips([*strips, obj.animation_data])


def _curves_of_strips(strips: Sequence[Any]) -> list[Curves]:
    return [curves for strip in strips if (curves := curves_assigned_to(strip))]


def _own_first(skeleton: ClipSkeleton) -> list[Any]:
    return list(dict.fromkeys([skeleton.main, *skeleton.carriers]))


def _fitting_curves(action: Any, skeleton: ClipSkeleton) -> Curves | None:
    """Return the action's slot that keys the most of the skeleton's bones, unless it is made for other bones."""
    bones = {bpy.utils.escape_identifier(name) for name in skeleton.bones}
    fitting = {}
    for curves in all_curves_of(action):
        keyed = {match[1] for path in curves.paths() if (match := BONE_PATH.match(path))}
        if keyed and len(keyed & bones) >= OWN_SHARE * len(keyed):
            fitting[curves] = (_is_named_for(curves, skeleton.main), len(keyed & bones))
    return max(fitting, key=fitting.__getitem__, default=None)


def _companion(action: Any, obj: Any, main: Any) -> Curves | None:
    """Return the curves that another object plays along with the skeleton's action, or None.

    They are another slot of it, an action that FBX's importer named alike, or the other object's active one if this is.
    """
    slots = [curves for curves in assigned_curves(obj) if curves.action == action]
    slots += [curves for curves in all_curves_of(action) if _is_named_for(curves, obj)]
    if slots:
        return slots[0]
    take = action.name.partition("|")[2]
    if take and (named_alike := bpy.data.actions.get(f"{obj.name}|{take}")) and named_alike != action:
        return next(iter(all_curves_of(named_alike)), None)
    is_active = main.animation_data and main.animation_data.action == action
    return Curves.playing_on(obj) if is_active else None


def _is_named_for(curves: Curves, obj: Any) -> bool:
    return SLOTTED and curves.slot.target_id_type == "OBJECT" and curves.slot.name_display == obj.name


def _those_that_move(found: dict[str, dict[Any, Curves]]) -> dict[str, KeyedAction]:
    """Leave out the animations that key neither a bone nor an object's place."""
    moving = {name: {obj: curves for obj, curves in each.items() if _moves(curves)} for name, each in found.items()}
    return {name: KeyedAction(curves) for name, curves in moving.items() if curves}


def _moves(curves: Curves) -> bool:
    paths = (curve.data_path for curve in curves if not curve.is_empty)
    return any(path in TRANSFORM_CHANNELS or path.startswith(("pose.bones[", "constraints[")) for path in paths)
