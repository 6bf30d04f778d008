"""Give an export's figures what a game asks for: a root, a common start, and an engine's names."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.export.choices import GAME_FORMATS, Delivery, format_of
from ...solver.export.clips import Figure, centred, composed, with_clips_moved
from ...solver.export.presets import PRESETS, Preset, with_engine_names, with_loops_named
from ...solver.export.root_motion import to_common_start, with_loops_judged, with_root
from ..blender.timing import frame_rate
from ..take.sets import set_of
from .cast import Actor
from .figure_placement import floor_under


def preset_of(chosen: Delivery, path: Path) -> Preset | None:
    """Return the chosen preset if the file's format is one for games."""
    return PRESETS[chosen.preset] if chosen.preset and format_of(path) in GAME_FORMATS else None


def has_root(chosen: Delivery, path: Path) -> bool:
    return bool(chosen.root_motion or preset_of(chosen, path))


def with_roots(
    scene: bpy.types.Scene, figures: list[Figure], cast: Sequence[Actor], shifts: Array, chosen: Delivery, path: Path
) -> list[Figure]:
    """Return the cast's figures, each with a root if one is asked for. They are parked by the (A, 3) shifts."""
    if not has_root(chosen, path):
        return figures
    preset = preset_of(chosen, path)
    axes = preset.axes if preset else None
    moves = not preset or chosen.moving_root
    origins = shifts + np.array([0, 0, floor_under(scene, cast[0])])
    rate = chosen.fps or frame_rate(scene)
    return [with_root(figure, rate, origin, axes, moves) for figure, origin in zip(figures, origins)]


def placed(figures: list[Figure], cast: Sequence[Actor], shifts: Array, chosen: Delivery, path: Path) -> list[Figure]:
    """Take the figures back by the (A, 3) shifts of their parking, and then to where their clips are to start.

    A preset starts each clip at the origin, facing forward. A root alone leaves the figures where they play.
    """
    if shifts.any():
        figures = [with_clips_moved(figure, composed(-shift, np.eye(3))) for figure, shift in zip(figures, shifts)]
    is_on_set = cast[0].take and set_of(cast[0].take)
    if preset_of(chosen, path) and not (chosen.keep_place or is_on_set):
        to_start = to_common_start(figures[0])
        return [with_clips_moved(figure, to_start) for figure in figures]
    return centred(figures) if chosen.centred else figures


def named_for_engine(figure: Figure, chosen: Delivery, path: Path) -> Figure:
    preset = preset_of(chosen, path)
    if not preset:
        return figure
    figure = with_loops_named(with_loops_judged(figure), preset)
    return with_engine_names(figure, preset) if chosen.engine_names else figure
