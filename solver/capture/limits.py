"""What every format of takes checks: their size, that they are whole, and that they hold markers at some rate."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError, counted
from ..options import RANGES, Options
from .take import Take

MOST_FRAMES, MOST_POINTS, MOST_SAMPLES, MOST_BYTES = 1_000_000, 10_000, 120_000_000, 8 << 30
FURTHEST = 1e9  # in any unit; a coordinate beyond it is some software's mark for a gap


def check_size(path: Path, frames: int, points: int) -> None:
    sizes = {
        "frames": (frames, MOST_FRAMES),
        "points": (points, MOST_POINTS),
        "samples": (frames * points, MOST_SAMPLES),
        "bytes": (path.stat().st_size, MOST_BYTES),
    }
    for what, (size, most) in sizes.items():
        if size > most:
            raise FleshoutError(f"{path} has {size:,} {what}, and the limit is {most:,}; export it in smaller parts.")


def check_whole(path: Path, held: int, promised: int, options: Options) -> None:
    if held < promised and not (held and options.partial):
        offer = ", or take those with --partial, or with Cut-Off File when importing" * (held > 0)
        raise FleshoutError(f"{path} is cut off after {held:,} of its {promised:,} frames; copy it again{offer}.")


def analog_warnings(take: Take, name: str) -> list[str]:
    """Say that the file of that name, a copy of the take, is no replacement for it."""
    if not take.analog_channels:
        return []
    channels = counted(take.analog_channels, "analog channel")
    return [f"{name} leaves out the {channels} of {take.name}; keep that file if you need them."]


def with_gaps(points: Array) -> Array:
    """(..., 3) with NaN in place of the origin and of what is no position."""
    points[(points == 0).all(axis=-1) | ~(np.abs(points) < FURTHEST).all(axis=-1)] = np.nan
    return points


def no_markers(path: Path) -> FleshoutError:
    return FleshoutError(f"{path} holds no marker positions; export the take with its reconstructed markers.")


def chosen_rate(path: Path, stated: Sequence[float], options: Options) -> float:
    """The user's, or else the first that the file states and that could be one."""
    low, high, _ = RANGES["rate"]
    for rate in (options.rate or 0, *stated):
        if low <= rate <= high:
            return float(f"{rate:.7g}")
    raise FleshoutError(f"{path} has no frame rate; give it with --rate, or as Rate when importing.")


def distinct_labels(labels: Sequence[str], count: int) -> tuple[str, ...]:
    """A blank or missing one is named by its column, and a repeated one is numbered."""
    uses, distinct = Counter[str](), dict[str, None]()
    for index in range(count):
        name = label = labels[index] if index < len(labels) and labels[index] else f"*{index}"
        while name in distinct:
            uses[label] += 1
            name = f"{label} ({uses[label] + 1})"
        distinct[name] = None
    return tuple(distinct)
