"""The formats of marker takes. A module here that has a `FORMAT` is found by the registry."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...options import Options
from ..take import Take


@dataclass(frozen=True)
class TakeFormat:
    """A format's reader and writer.

    From capture/limits.py, a reader calls `check_size` before it allocates, and `chosen_rate` and `check_whole`, which
    honour the options `rate` and `partial`. Suffixes are in lower case, with their dot.
    """

    """All that the product needs to know of a file format, to read it, write it and offer it."""

    name: str  # as messages and menus call it
    suffix: str  # file browsers and batches look for it, and it picks the writer
    read: Callable[[Path, Options | None], Take]
    write: Callable[[Take, Path], list[str]] | None = None  # returns warnings of what the file does not hold
    other_suffixes: tuple[str, ...] = ()  # a file that the user names may have these, but none is looked for
    reads_any_suffix: bool = False  # whether it is tried on a file whose suffix no format has
