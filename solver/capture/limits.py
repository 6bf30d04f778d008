"""What every reader of takes checks: the file's size, that it is whole, and that it holds markers at some rate."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError, counted
from ..options import RANGES, Options
from .take import Take

# A file beyond these limits is refused before memory is allocated for it.
MOST_FRAMES = 1_000_000
MOST_POINTS = 10_000
MOST_SAMPLES = 120_000_000  # frames times points, which take 12 bytes each
MOST_BYTES = 8 << 30

FURTHEST = 1e9  # in any unit; a coordinate beyond it is some software's mark for a gap
LEAST_PLACEHOLDER = 999  # scripts write a gap as three of one such number, as in -9999, -9999, -9999


class NoMarkers(FleshoutError):
    """A sound table of something else than markers, such as forces. A batch passes it over."""


def check_size(path: Path, frames: int, points: int, at_least: bool = False) -> None:
    """Refuse a file beyond the limits. With `at_least`, its frames were counted only until they passed one."""
    sizes = {
        "frames": (frames, MOST_FRAMES),
        "points": (points, MOST_POINTS),
        "samples": (frames * points, MOST_SAMPLES),
        "bytes": (path.stat().st_size, MOST_BYTES),
    }
    for what, (size, most) in sizes.items():
        if size > most:
            amount = f"at least {size:,}" if at_least else f"{size:,}"
            raise FleshoutError(f"{path} has {amount} {what}, and the limit is {most:,}; export it in smaller parts.")


def check_whole(path: Path, held: int, promised: int | None, options: Options) -> None:
    """Refuse a file that holds fewer frames than it promises, unless it has some and the user accepts those.

    `promised` is None for a file that ends within a frame, and does not say how many it had.
    """
    if (promised is not None and held >= promised) or (held and options.partial):
        return
    offer = ", or take those with --partial, or with Cut-Off File when importing" if held else ""
    frames = counted(held, "frame") if promised is None else f"{held:,} of its {promised:,} frames"
    raise FleshoutError(f"{path} is cut off after {frames}; copy it again{offer}.")


def analog_warnings(take: Take, file_name: str) -> list[str]:
    """Warn that a copy of the take is no replacement for it, if the original has analog channels."""
    if not take.analog_channels:
        return []
    channels = counted(take.analog_channels, "analog channel")
    return [f"{file_name} leaves out the {channels} of {take.name}; keep that file if you need them."]


def mark_gaps(points: Array) -> None:
    """Set (..., 3) points to NaN where they lie exactly at the origin or are no position, as files mark their gaps."""
    x, y, z = np.abs(np.moveaxis(points, -1, 0), order="C")
    furthest = np.maximum(np.maximum(x, y), z)  # several times as fast as a reduction over an axis of three
    points[(furthest == 0) | ~(furthest < FURTHEST)] = np.nan


def mark_placeholders(points: Array) -> None:
    """Set (..., 3) points to NaN where they are a number of the user's choice for a gap."""
    x, y, z = np.moveaxis(points, -1, 0)
    points[(x == y) & (y == z) & (np.abs(x) >= LEAST_PLACEHOLDER)] = np.nan


def no_markers(path: Path) -> FleshoutError:
    return FleshoutError(f"{path} holds no marker positions; export the take with its reconstructed markers.")


def chosen_rate(path: Path, stated: Sequence[float], options: Options) -> float:
    """Return the user's frame rate, or else the first of the file's `stated` ones that is in range."""
    low, high, _ = RANGES["rate"]
    for rate in (options.rate or 0, *stated):
        if low <= rate <= high:
            return float(f"{rate:.7g}")  # a float32 holds 59.94 as 59.939999
    raise FleshoutError(f"{path} has no frame rate; give it with --rate, or as Rate when importing.")


def distinct_labels(labels: Sequence[str], count: int) -> tuple[str, ...]:
    """Return `count` labels. A blank or missing one is named by its column, as *12, and a repeated one is numbered."""
    repeats: Counter[str] = Counter()
    distinct: dict[str, None] = {}  # an ordered set
    for column in range(count):
        is_given = column < len(labels) and labels[column]
        label = labels[column] if is_given else f"*{column}"
        name = label
        while name in distinct:
            repeats[label] += 1
            name = f"{label} ({repeats[label] + 1})"
        distinct[name] = None
    return tuple(distinct)
