"""Every format in formats/, and the suffixes, file filters and names that the interfaces derive from them."""

import pkgutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..errors import FleshoutError
from . import formats
from .formats import Likeness, TakeFormat
from .formats.text_lines import head_of
from .limits import NoMarkers
from .take import CLIP_FORMATS

KEPT_GLANCES = 4096  # a batch asks many times what each of its files is


def _declared_formats() -> tuple[TakeFormat, ...]:
    """Import every module in formats/, and return the `FORMAT` of each that has one."""
    modules = [import_module(f"{formats.__name__}.{found.name}") for found in pkgutil.iter_modules(formats.__path__)]
    return tuple(module.FORMAT for module in modules if hasattr(module, "FORMAT"))


def _either(names: Sequence[str]) -> str:
    """Return the names as in "C3D, TRC or CSV"."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


FORMATS = _declared_formats()
# Any of these may hold any text format, since people and spreadsheets choose them freely.
TEXT_SUFFIXES = tuple(dict.fromkeys([*(each.suffix for each in FORMATS if each.likeness), ".txt"]))
READ_SUFFIXES = tuple(
    dict.fromkeys(suffix for each in FORMATS for suffix in (TEXT_SUFFIXES if each.likeness else [each.suffix]))
)
WRITE_SUFFIXES = tuple(each.suffix for each in FORMATS if each.write)
READ_NAMES = _either([each.name for each in FORMATS])
WRITE_NAMES = _either([each.name for each in FORMATS if each.write])


def file_filter(suffixes: Sequence[str]) -> str:
    """Return the pattern for a file browser, such as *.c3d;*.trc."""
    return ";".join(f"*{suffix}" for suffix in suffixes)


def format_of_take(path: Path) -> TakeFormat:
    """Return the format that the suffix names, or for text the one that the content shows."""
    suffix = path.suffix.lower()
    if suffix not in TEXT_SUFFIXES:
        by_suffix = [each for each in FORMATS if suffix == each.suffix]
        return (by_suffix or [each for each in FORMATS if each.reads_any_suffix])[0]
    likeness, likest = _likest_format(path)
    if likeness is Likeness.NONE:
        names = _either([each.name for each in FORMATS if each.likeness])
        advice = "export the take again with its header, or name its columns as in LKNE_x, LKNE_y and LKNE_z"
        raise NoMarkers(f"{path} is not laid out as a {names} file of markers is; {advice}.")
    return likest


def is_clip(path: Path) -> bool:
    """Say whether the path is named as a file of a skeleton's animation is, or is a table of one."""
    return path.suffix.lower() in CLIP_FORMATS or _glance(path).is_clip


def is_table(path: Path) -> bool:
    """Say whether the suffix is one that all sorts of data have, such as .csv, so that only the content can tell."""
    return path.suffix.lower() in TEXT_SUFFIXES and path.suffix.lower() not in WRITE_SUFFIXES


def table_likeness(path: Path) -> Likeness:
    """Return how like a take or a clip a text file is. Any other file, and one that cannot be read, has none."""
    return _glance(path).likeness


class _Glance(NamedTuple):
    likeness: Likeness = Likeness.NONE
    is_clip: bool = False


def _glance(path: Path) -> _Glance:
    """Return what a text file's header shows. What is wrong with a file is left for its reader to say."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        with suppress(OSError):
            status = path.stat()
            if stat.S_ISREG(status.st_mode):  # a pipe could be read only once
                return _glance_at_version(path.absolute(), status.st_size, status.st_mtime_ns)
    return _Glance()


@lru_cache(KEPT_GLANCES)
def _glance_at_version(path: Path, *version: int) -> _Glance:
    likeness = Likeness.NONE
    with suppress(FleshoutError):
        likeness, likest = _likest_format(path)
        return _Glance(likeness, bool(likeness and likest.holds_clip and likest.holds_clip(path)))
    return _Glance(likeness)


def _likest_format(path: Path) -> tuple[Likeness, TakeFormat]:
    lines = list(head_of(path).values())
    return max(((each.likeness(lines), each) for each in FORMATS if each.likeness), key=lambda pair: pair[0])
