"""Find the actions that move a skeleton. One action of a file may be several in Blender, on different objects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ..blender.animation import SLOTTED, TRANSFORM_CHANNELS, Curves, all_curves_of, curve_keys, curves_assigned_to
from ..secondary.bone_marks import swing_paths
from .clip_skeletons import ClipSkeleton

BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\]')
STILL = 1e-4  # by which the values of a curve differ from rounding alone
OWN_SHARE = 0.5  # of the bones that an action keys; a rig that has as many of them can play it


@dataclass(frozen=True, eq=False)
class KeyedAction:
    """The curves with which one animation moves each of some objects."""

    curves: dict[Any, Curves]  # by object; the skeleton's own come first

    @cached_property
    def key_frames(self) -> Array:
        """The (K,) sorted frames on which a bone or an object is placed by a key."""
        return key_frames_of(self.curves.items())

    @cached_property
    def span(self) -> tuple[float, float]:
        """The first and last frame: the action's manual range if it has one, or else that of the keys."""
        own = next(iter(self.curves.values())).action
        if own.use_frame_range:
            return own.frame_start, own.frame_end
        ranges = [curve.range()[:] for curves in self.curves.values() for curve in curves if not curve.is_empty]
        return min(first for first, _ in ranges), max(last for _, last in ranges)

    @cached_property
    def is_still(self) -> bool:
        """Whether it holds one pose. Exporters bake such an action for a model, and for each object beside the hero."""
        curves = [curve for curves in self.curves.values() for curve in curves if not curve.is_empty]
        return not any(curve.modifiers or np.ptp(curve_keys(curve)[:, 1]) > STILL for curve in curves)


def key_frames_of(played: Iterable[tuple[Any, Curves]]) -> Array:
    """Return the (K,) sorted frames on which the curves of some objects place those, or their bones.

    Flesh, swing and contacts are keyed at rates of their own, and do not count.
    """
    distinct = set()
    for obj, curves in played:
        simulated = swing_paths(obj) if obj.pose else ()
        for curve in curves:
            if curve.data_path.rpartition(".")[2] in TRANSFORM_CHANNELS and not curve.data_path.startswith(simulated):
                distinct.add(curve_keys(curve)[:, 0].tobytes())
    return np.unique(np.frombuffer(b"".join(distinct), np.float32)).astype(float)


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
    return moving_actions(found)


def assigned_curves(obj: Any) -> list[Curves]:
    """Return the curves of all the object's NLA strips, stashed ones too, and then of its active action."""
    if not obj.animation_data:
        return []
    strips = [strip for track in _tracks_of(obj) for strip in track.strips]
    return curves_of_strips([*strips, obj.animation_data])


def curves_of_strips(strips: Sequence[Any]) -> list[Curves]:
    """Return the curves of each strip that has an action."""
    return [curves for strip in strips if (curves := curves_assigned_to(strip))]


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

    They are another slot of it, or an action that an importer named or stashed alike. The skeleton's active action goes
    with the other's.
    """
    slots = [curves for curves in assigned_curves(obj) if curves.action == action]
    slots += [curves for curves in all_curves_of(action) if _is_named_for(curves, obj)]
    if slots:
        return slots[0]
    take = action.name.partition("|")[2]
    named_alike: Any = bpy.data.actions.get(f"{obj.name}|{take}") if take else None
    if named_alike and named_alike != action:
        return next(iter(all_curves_of(named_alike)), None)
    tracks = {track.name for track in _tracks_of(main) if any(strip.action == action for strip in track.strips)}
    for track in _tracks_of(obj):
        if track.name in tracks and track.name in action.name and (stashed := curves_of_strips(track.strips)):
            return stashed[0]
    is_active = main.animation_data and main.animation_data.action == action
    return Curves.playing_on(obj) if is_active else None


def _tracks_of(obj: Any) -> Sequence[Any]:
    return obj.animation_data.nla_tracks if obj.animation_data else ()


def _is_named_for(curves: Curves, obj: Any) -> bool:
    return SLOTTED and curves.slot.target_id_type == "OBJECT" and curves.slot.name_display == obj.name


def moving_actions(found: dict[str, dict[Any, Curves]]) -> dict[str, KeyedAction]:
    """Leave out the animations that key neither a bone nor an object's place."""
    moving = {name: {obj: curves for obj, curves in each.items() if _moves(curves)} for name, each in found.items()}
    return {name: KeyedAction(curves) for name, curves in moving.items() if curves}


def _moves(curves: Curves) -> bool:
    paths = (curve.data_path for curve in curves if not curve.is_empty)
    return any(path in TRANSFORM_CHANNELS or path.startswith(("pose.bones[", "constraints[")) for path in paths)
