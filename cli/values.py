"""The values that options take, as users type them."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from ..solver.export.choices import format_of
from ..solver.retarget.style import LARGEST_OFFSET


def output(*suffixes: str) -> Any:
    def checked(text: str) -> Path:
        if format_of(Path(text)) not in suffixes:
            raise argparse.ArgumentTypeError(f"{text} is no format that it writes; end it in {' or '.join(suffixes)}")
        return Path(text)

    return checked


def folder(text: str) -> Path:
    """A `..` is followed at once, since no check could see through a folder that does not exist yet."""
    return Path(os.path.realpath(text)) if ".." in Path(text).parts else Path(text)


def formats(*suffixes: str) -> Any:
    def checked(text: str) -> list[str]:
        known = {suffix.split(".")[1]: suffix for suffix in suffixes} | {suffix[1:]: suffix for suffix in suffixes}
        names = [name.lstrip("*.") for name in re.findall(r"[^\s,;]+", text.lower())]
        if unknown := [name for name in names or [text] if name not in known]:
            raise argparse.ArgumentTypeError(
                f"{unknown[0]} is no format that it writes; give some of {', '.join(known)}"
            )
        return [known[name] for name in names]

    return checked


def count(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1")
    return int(text)


def size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*[xX×*,:]\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text} is not a size such as 1280x720")
    return int(found[1]), int(found[2])


def offset(text: str) -> float:
    if not abs(degrees := number(text)) <= LARGEST_OFFSET:
        raise argparse.ArgumentTypeError(f"{text} is not between -{LARGEST_OFFSET:g} and {LARGEST_OFFSET:g} degrees")
    return degrees


def number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a plain number") from None


def seconds(text: str) -> float:
    if not abs(value := number(text)) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a time in seconds")
    return value


def axis(text: str) -> str:
    return text.upper().rjust(2, "+")


def frames(text: str) -> list[int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*(?:-|:|,|\.\.)\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text} is not a range such as 100-500")
    return [int(each) for each in found.groups()]


def labels(text: str) -> list[str]:
    return [label.strip() for label in re.split("[,;]", text) if label.strip()]
