"""The formats of marker takes. A module here that has a `FORMAT` is found by the registry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ...options import Options
from ..take import Take


class Likeness(IntEnum):
    """How strongly a text file's first lines speak for a format. The likest format reads the file."""

    NONE = 0
    FAINT = 1  # a table of numbers that is more likely something else than a take
    COLUMNS = 2  # its columns are named as coordinates
    SHAPE = 3  # it is laid out as the format is, without the format's own header
    SIGNATURE = 4  # it has words that only this format has


@dataclass(frozen=True)
class TakeFormat:
    """All that the product needs to know of a file format, to read it, write it and offer it.

    From capture/limits.py, a reader calls `check_size` before it allocates, and `chosen_rate` and `check_whole`, which
    honour the options `rate` and `partial`. Suffixes are in lower case, with their dot.
    """

    name: str  # as messages and menus call it
    suffix: str  # file browsers and batches look for it, and it picks the writer
    read: Callable[[Path, Options | None], Take]
    write: Callable[[Take, Path], list[str]] | None = None  # returns warnings of what the file does not hold
    reads_any_suffix: bool = False  # whether it is tried on a file whose suffix no format has
    likeness: Callable[[Sequence[str]], Likeness] | None = None  # a text format's, from a file's first lines
    holds_clip: Callable[[Path], bool] | None = None  # whether a text file has a skeleton in place of markers
