"""Check a BVH file's text, and split it into its joints, its rate and its table of numbers.

Blender's importer parses the hierarchy. It would take a short or damaged table for a whole one, and spends seconds on
making a key of each number, so numpy reads that.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from ...solver.arrays import Array
from ...solver.errors import FleshoutError, counted
from .clip_limits import check_bone_count, check_frame_count
from .clip_rates import FASTEST_RATE, rate_of_frame_time

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
GRAMMAR = re.compile(r"HIERARCHY( (ROOT|JOINT) { OFFSET CHANNELS( END { OFFSET }| })*)+")  # of each line's first word
CHANNEL = re.compile(r"[xyz](position|rotation|scale)", re.IGNORECASE)  # Blender passes over a scale
FRAME_COUNT = re.compile(r"frames\s*:?\s*(\d{1,12})?", re.IGNORECASE)
FRAME_TIME = re.compile(rf"frame\s*time\s*:?\s*({NUMBER})?", re.IGNORECASE)
ROUNDING = (1e-5, 0.025)  # the least and most of a frame's time by which its written digits are taken to be off
SURE_RATE = 0.005  # of the written rate; the user is told of a larger change
SLOWEST_RATE = 1  # frames a second; a slower file gives its rate, or milliseconds, in place of seconds

Lines = list[tuple[int, str]]  # those that are neither blank nor comments, with their numbers


@dataclass(frozen=True, eq=False)
class BvhText:
    joints: list[Any]  # the importer's BVH_Node, parents first
    rate: float
    table: Array  # (F, channels)
    warnings: list[str]


def read_bvh_text(path: Path) -> BvhText:
    name = path.name
    text = path.read_text("utf-8-sig", "replace").rstrip("\0\x1a")  # DOS ended a file with Ctrl+Z
    stripped = enumerate(map(str.strip, text.split("\n")), 1)
    lines = [(number, line) for number, line in stripped if line and not line.startswith(("#", "//"))]
    if not lines or lines[0][1].upper() != "HIERARCHY":
        cause = "is saved as UTF-16" if "\0I\0E\0R" in text[:20] else "does not start with HIERARCHY, as a BVH does"
        raise FleshoutError(f"{name} {cause}; export it again.")
    motion = next((index for index, (_, line) in enumerate(lines) if line.upper() == "MOTION"), None)
    if motion is None:
        raise FleshoutError(f"{name} has no MOTION section, so it is cut off or has no animation; export it again.")

    joints, channels = _hierarchy(name, [line for _, line in lines[:motion]])
    heading = [line for _, line in lines[motion + 1 : motion + 3] if line.lower().startswith("frame")]
    rows = lines[motion + 1 + len(heading) :]
    if not rows:
        raise FleshoutError(f"{name} has a skeleton and no frames; export it again with its animation.")
    check_frame_count(name, len(joints), len(rows))
    rate, warnings = _rate(name, heading)
    table = _table(name, rows, channels)
    return BvhText(joints, rate, table, warnings + _check_length(name, heading, len(rows)))


def _hierarchy(name: str, lines: list[str]) -> tuple[list[Any], int]:
    """Return the joints and the count of their channels. The importer gets the text in the one layout that it knows."""
    from io_anim_bvh.import_bvh import read_bvh

    lines = [part.strip() for line in lines for part in re.split(r"((?<!\S)[{}](?!\S))", line) if part.strip()]
    statements = [["End", "Site"] if line.upper().split()[0] == "END" else line.split() for line in lines]
    check_bone_count(name, sum(words[0].upper() in ("ROOT", "JOINT") for words in statements))
    channels = [words for words in statements if words[0].upper() == "CHANNELS"]
    damaged = FleshoutError(f"The hierarchy of {name} is damaged; export it again.")
    keywords = " ".join(words[0] for words in statements).upper()
    if not (GRAMMAR.fullmatch(keywords) and _is_nested(keywords) and all(map(_declares_channels, channels))):
        raise damaged

    with TemporaryDirectory() as folder:
        tidy = Path(folder) / "hierarchy.bvh"  # in ASCII, since the importer reads in the system's encoding
        tidy.write_text(quote("\n".join(map(" ".join, statements)), safe=" \n{}+") + "\nMOTION\nFrames: 0\n-\n")
        try:
            joints = sorted(read_bvh(None, str(tidy))[0].values(), key=lambda joint: joint.index)
        except KeyError as error:  # of its table of Euler orders
            cause = "has a joint that turns about only one or two axes, which Blender does not read"
            raise FleshoutError(f"{name} {cause}; export it with three rotation channels for each.") from error
        except (ValueError, IndexError, AttributeError) as error:
            raise damaged from error
    if not np.isfinite([each.rest_tail_world for each in joints]).all():
        raise damaged
    for joint in joints:
        joint.name = unquote(joint.name)
    return joints, sum(len(words) - 2 for words in channels)


def _is_nested(keywords: str) -> bool:
    """Return whether every brace is closed, and none before it is opened."""
    depths = np.cumsum([1 if letter == "{" else -1 for letter in keywords if letter in "{}"])
    return depths.min() == depths[-1] == 0


def _declares_channels(words: list[str]) -> bool:
    """Return whether the words of a CHANNELS line are a count and as many channels."""
    return words[1:2] == [str(len(words) - 2)] and all(CHANNEL.fullmatch(word) for word in words[2:])


def _rate(name: str, heading: list[str]) -> tuple[float, list[str]]:
    """Return the frames a second, and a warning if the file gives too few digits to be sure of them."""
    written = next((match[1] for line in heading if (match := FRAME_TIME.fullmatch(line))), None)
    if not written or not 1 / FASTEST_RATE <= float(written) <= 1 / SLOWEST_RATE:
        fault = f"a Frame Time of {written} seconds" if written else "no Frame Time that can be read"
        raise FleshoutError(f"{name} has {fault}; correct that line, as in Frame Time: 0.033333 for 30 a second.")
    seconds = float(written)
    if (1 / seconds).is_integer():
        return 1 / seconds, []
    last_digit = 10.0 ** int(Decimal(written).normalize().as_tuple().exponent)  # some writers cut, and do not round
    rate = rate_of_frame_time(seconds, float(np.clip(last_digit / seconds, *ROUNDING)) * seconds)
    if abs(rate * seconds - 1) < SURE_RATE:
        return rate, []
    guess = f"The Frame Time of {name}, {written}, was taken for {rate:g} frames a second"
    return rate, [f"{guess}; give the rate if it is {1 / seconds:.4g}."]


def _table(name: str, rows: Lines, channels: int) -> Array:
    """Return the (F, channels) numbers. Refuse a row that has others, by its line's number."""
    try:
        table = np.loadtxt([line for _, line in rows], np.float32, comments=None, ndmin=2)
        if table.shape[1] == channels and np.isfinite(table).all():
            return table
    except ValueError:
        pass
    for number, line in rows:
        words = line.split()
        if len(words) != channels:
            is_cut = number == rows[-1][0] and len(words) < channels
            cause = f"has {counted(len(words), 'value')} for {channels} channels"
            advice = "the file is cut off, so copy or export it again" if is_cut else "export it again"
            raise FleshoutError(f"Line {number} of {name} {cause}; {advice}.")
        if word := next((word for word in words if not _is_number(word)), None):
            raise FleshoutError(f"Line {number} of {name} has {word[:20]} in place of a number; export it again.")
    raise FleshoutError(f"{name} has a number that cannot be read; export it again.")


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(NUMBER, word, re.IGNORECASE | re.ASCII) and abs(float(word)) < np.finfo(np.float32).max)


def _check_length(name: str, heading: list[str], rows: int) -> list[str]:
    """Return a warning if the file holds other frames than it says. One too few or many is a common way to count."""
    stated = next((int(match[1]) for line in heading if (match := FRAME_COUNT.fullmatch(line)) and match[1]), rows)
    if rows < stated - 1:
        advice = "copy or export it again, or correct its Frames line"
        raise FleshoutError(f"{name} ends after {rows:,} of its {stated:,} frames; {advice}.")
    return (
        [f"{name} says that it has {stated:,} frames and holds {rows:,}, which were all read."]
        if rows > stated + 1
        else []
    )
