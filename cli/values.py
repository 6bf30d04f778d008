"""Read the values of arguments, in the forms in which people type them."""

import os
import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ..solver.declarations import File, NamedNumbers, Text
from ..solver.export.choices import format_of


class LocalFile(File):
    """A file that the command reads itself, and so gets as a `Path`."""


class Names(Text):
    """Names that may hold any letter, so that each needs the flag again."""


class GatherNamedNumbers(Action):
    """Gather the lists of a repeated flag, such as "belly=1.5, Thighs=0", in one dict by their lower-case names."""

    def __init__(self, *arguments: Any, kind: NamedNumbers, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.kind = kind

    def __call__(self, parser: ArgumentParser, namespace: Namespace, text: Any, flag: str | None = None) -> None:
        gathered = dict(getattr(namespace, self.dest) or {})
        for entry in re.split(r";|,(?!\d)", text.strip(",; ")):  # a comma before a digit is a decimal one
            name, _, value = entry.lower().partition("=")
            name = name.strip()
            if name in gathered:
                raise ArgumentError(self, f"{name} is given twice; {self.kind.advice}")
            try:
                gathered[name] = number(value)
            except ArgumentTypeError:
                form = f"{self.kind.name_noun.upper()}=X"
                raise ArgumentError(self, f"'{entry.strip()}' is not {form}; {self.kind.advice}") from None
        setattr(namespace, self.dest, gathered)


def output(*suffixes: str) -> Callable[[str], Path]:
    """Return a reader of paths that end in one of the suffixes."""

    def checked(text: str) -> Path:
        if format_of(Path(text)) not in suffixes:
            raise ArgumentTypeError(f"{text} is no format that it writes; end it in {' or '.join(suffixes)}")
        return Path(text)

    return checked


def folder(text: str) -> Path:
    """Follow any `..` at once, since no check could see through a folder that does not exist yet."""
    return Path(os.path.realpath(text)) if ".." in Path(text).parts else Path(text)


def format_name(suffix: str) -> str:
    """Return "fbx" for .fbx, and "amass" for .amass.npz."""
    return suffix.split(".")[1]


def formats(*suffixes: str) -> Callable[[str], list[str]]:
    """Return a reader of lists such as "fbx, .glb; *.MP4", which gives their suffixes."""
    suffix_of = {format_name(suffix): suffix for suffix in suffixes}
    suffix_of |= {suffix.removeprefix("."): suffix for suffix in suffixes}

    def checked(text: str) -> list[str]:
        names = [name.lstrip("*.") for name in re.findall(r"[^\s,;]+", text.lower())]
        for name in names or [text]:
            if name not in suffix_of:
                raise ArgumentTypeError(f"{name} is no format that it writes; give some of {', '.join(suffix_of)}")
        return [suffix_of[name] for name in names]

    return checked


def choice(names: Collection[str]) -> Callable[[str], str]:
    """Return a reader of those names in any case, and of an axis without its plus. argparse refuses any other."""
    spellings = {name.lower(): name for name in names}
    spellings |= {name.lower().removeprefix("+"): name for name in names}

    def spelled(text: str) -> str:
        return spellings.get(text.lower(), text)

    return spelled


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text} is not a whole number from 1")
    return int(text)


def number(text: str) -> float:
    """Read a number with a decimal point or a decimal comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ArgumentTypeError(f"{text} is not a plain number") from None


def size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*[xX×*,:]\s*(\d+)\s*", text)
    if not found:
        raise ArgumentTypeError(f"{text} is not a size such as 1280x720")
    return int(found[1]), int(found[2])


def frames(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*(?:-|:|,|\.\.)\s*(\d+)\s*", text)
    if not found:
        raise ArgumentTypeError(f"{text} is not a range such as 100-500")
    return int(found[1]), int(found[2])


def labels(text: str) -> list[str]:
    return [label.strip() for label in re.split("[,;]", text) if label.strip()]
