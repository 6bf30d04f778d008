"""What a skeleton plays in its scene as it is: its active actions, NLA strips, constraints and drivers."""

from typing import Any

from ...solver.arrays import Array
from ..blender.animation import Curves, curves_assigned_to, playing_strips, soloed_strips
from .clip_skeletons import ClipSkeleton, constraints_of, drivers_of
from .keyed_actions import KeyedAction, key_frames_of


def is_animated(skeleton: ClipSkeleton) -> bool:
    """Return whether anything now moves the skeleton over time."""
    if _span_of(skeleton.main):  # first, since the panel asks at every redraw and a control rig's movers take time
        return True
    return any(_span_of(obj) or _follows_time(obj) for obj in skeleton.movers)


def plays_more_than_an_action(skeleton: ClipSkeleton) -> bool:
    """Return whether the skeleton is animated, and not just by an active action of its own."""
    main = skeleton.main
    return is_animated(skeleton) and (bool(playing_strips(main)) or not _span_of(main))


def span_of_movers(skeleton: ClipSkeleton) -> tuple[float, float] | None:
    """Return the first and last frame of all the keys that move the skeleton, or None if there are none."""
    spans = [span for obj in skeleton.movers if (span := _span_of(obj))]
    return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None


def played_key_frames(skeleton: ClipSkeleton) -> Array:
    """Return the (K,) sorted frames of those keys, in their actions' own time."""
    animated = [obj for obj in skeleton.movers if obj.animation_data]
    users = [(obj, user) for obj in animated for user in (obj.animation_data, *playing_strips(obj))]
    return key_frames_of((obj, curves) for obj, user in users if (curves := curves_assigned_to(user)))


def _span_of(obj: Any) -> tuple[float, float] | None:
    """Return the first and last frame of what the object plays, or None."""
    ends = [frame for strip in playing_strips(obj) for frame in (strip.frame_start, strip.frame_end)]
    curves = Curves.playing_on(obj)
    is_overruled = bool(ends) and (obj.animation_data.use_tweak_mode or soloed_strips(obj))
    if curves and not is_overruled and not all(curve.is_empty for curve in curves):
        ends += KeyedAction({obj: curves}).span
    return (min(ends), max(ends)) if ends else None


def _follows_time(obj: Any) -> bool:
    """Return whether the object may move without keys: along a path, or by a driver that reads the frame."""
    follows_path = any(constraint.type == "FOLLOW_PATH" for constraint in constraints_of(obj))
    return follows_path or any("frame" in curve.driver.expression for curve in drivers_of(obj) if not curve.mute)
