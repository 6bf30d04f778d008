"""Read how an animator has marked an action as a cycle, and let simulated curves repeat as theirs do."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...solver.arrays import Array
from ..blender.animation import SAME_FRAME, curve_keys

CYCLES_SETTINGS = (
    *("mode_before", "mode_after", "cycles_before", "cycles_after"),
    *("use_restricted_range", "frame_end", "frame_start"),
)


def period_of(curves: Sequence[Any]) -> tuple[float, float] | None:
    """Return the first and last frame of one period, if Cycles modifiers repeat all of the curves that move.

    Overlapping action shifts some curves against the others, so that their keys span more than one period.
    """
    repeating = [curve for curve in curves if _cycles_of(curve)]
    if not repeating or any(np.ptp(curve_keys(curve)[:, 1]) for curve in curves if not _cycles_of(curve)):
        return None
    first, last = max((curve.range()[:] for curve in repeating), key=lambda ends: (ends[1] - ends[0], -ends[0]))
    return (first, last) if last > first else None


def is_marked_cyclic(action: Any, curves: Sequence[Any], frames: Array) -> bool:
    """Return whether the animator says that the action, of which these are their curves, loops over (F,) frames."""
    if action.use_frame_range and action.use_cyclic:
        return True
    cycles = _cycles_over(curves, frames)
    return bool(cycles and period_of(curves)) and "MIRROR" not in (cycles.mode_before, cycles.mode_after)


def repeat_alike(simulated: Iterable[Any], curves: Sequence[Any], frames: Array) -> None:
    """Repeat the simulated curves as any of the animator's does whose period is the span of the (F,) frames.

    They repeat without an offset, since flesh and swing do not add up as travel does.
    """
    cycles = _cycles_over(curves, frames)
    for curve in simulated if cycles else ():
        copy = curve.modifiers.new("CYCLES")
        for name in CYCLES_SETTINGS:
            value = getattr(cycles, name)
            setattr(copy, name, "REPEAT" if value == "REPEAT_OFFSET" else value)


def _cycles_over(curves: Sequence[Any], frames: Array) -> Any:
    """Return a Cycles modifier whose period is as long as the span of the (F,) frames, or None."""
    for curve in filter(_cycles_of, curves if len(frames) > 1 else ()):
        first, last = curve.range()[:]
        if abs(last - first - np.ptp(frames)) < SAME_FRAME:
            return _cycles_of(curve)
    return None


def _cycles_of(curve: Any) -> Any:
    return next((modifier for modifier in curve.modifiers if modifier.type == "CYCLES" and not modifier.mute), None)
