"""Tell the curves that the animator made from those that a simulation added to the same action."""

from typing import Any

from ..blender.animation import all_curves_of
from ..secondary.bone_marks import swing_paths

FLESH_PATHS = '["flesh_'  # how the paths of the flesh's own curves start, and those of the sliders, which act later


def artists_curves(rig: Any, action: Any) -> list[Any]:
    """Return the action's curves that have keys, in all of its slots, but for the flesh's and the swing's."""
    simulated = (FLESH_PATHS, *swing_paths(rig))
    curves = (curve for slot in all_curves_of(action) for curve in slot)
    return [curve for curve in curves if not (curve.is_empty or curve.data_path.startswith(simulated))]
