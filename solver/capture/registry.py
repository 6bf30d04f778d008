"""Every format in formats/, and the suffixes, file filters and names that the interfaces derive from them."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from . import formats
from .formats import TakeFormat


def _declared_formats() -> tuple[TakeFormat, ...]:
    """Import every module in formats/, and return the `FORMAT` of each that has one."""
    modules = [import_module(f"{formats.__name__}.{found.name}") for found in pkgutil.iter_modules(formats.__path__)]
    return tuple(module.FORMAT for module in modules if hasattr(module, "FORMAT"))


def _either(names: Sequence[str]) -> str:
    """Return the names as in "C3D, TRC or CSV"."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


FORMATS = _declared_formats()
READ_SUFFIXES = tuple(each.suffix for each in FORMATS)
WRITE_SUFFIXES = tuple(each.suffix for each in FORMATS if each.write)
READ_NAMES = _either([each.name for each in FORMATS])
WRITE_NAMES = _either([each.name for each in FORMATS if each.write])


def file_filter(suffixes: Sequence[str]) -> str:
    """Return the pattern for a file browser, such as *.c3d;*.trc."""
    return ";".join(f"*{suffix}" for suffix in suffixes)


def format_of_take(path: Path) -> TakeFormat:
    """Return the format that the suffix names. A format's own suffix outranks another's `other_suffixes`."""
    suffix = path.suffix.lower()
    by_own_suffix = [each for each in FORMATS if suffix == each.suffix]
    by_other_suffix = [each for each in FORMATS if suffix in each.other_suffixes]
    by_default = [each for each in FORMATS if each.reads_any_suffix]
    return (by_own_suffix or by_other_suffix or by_default)[0]
