"""Write a take as a plain Intel float C3D. The layout is that of the C3D user guide, at c3d.org."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FleshoutError, listed
from ...storage.drafts import replacing
from ..limits import analog_warnings
from ..take import Notes, Take
from .c3d_parameters import BLOCK, C3D_KEY, FLOAT, INTEL, LARGEST_WORD, LONGEST_LIST, TEXT, WORD

LONGEST_RECORD = 32_000  # bytes of values; the link to the next record is a signed 16-bit number
LONGEST_LABEL = 120  # bytes, so that a full list of labels fits in one record
MOST_EVENTS = 32_767  # their count is a signed 16-bit number
FRAMES_AT_ONCE = 4096


def write_c3d(take: Take, path: Path) -> list[str]:
    """Write every point, with gaps marked as gaps. Returns warnings of what the file does not hold."""
    if long := [label for label in take.labels if len(label.encode()) > LONGEST_LABEL]:
        raise FleshoutError(f"{path} cannot hold a label as long as {long[0][:40]}…; shorten it.")
    take = replace(take, first_frame=max(take.first_frame, 1))  # C3D has no lower number
    # The parameters say in which block the frames start, so they are laid out once to learn their own length.
    first_block = 2 + len(_parameters(take, 0).as_bytes()) // BLOCK
    parameters = _parameters(take, first_block)
    # A residual of zero tells readers that a point was computed, and a negative one that it is unseen.
    measured = np.array([label not in take.computed for label in take.labels], np.float32)[:, None]
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_header(take, first_block) + parameters.as_bytes())
        for start in range(0, len(take.points), FRAMES_AT_ONCE):
            points = take.points[start : start + FRAMES_AT_ONCE]
            residuals = np.where(np.isnan(points[..., :1]), -1, measured)
            file.write(np.dstack([np.nan_to_num(points), residuals]).astype("<f4").tobytes())
        file.write(bytes(-file.tell() % BLOCK))
    return _warnings(take, parameters.shortened, path.name)


def _warnings(take: Take, shortened: Sequence[str], name: str) -> list[str]:
    warnings = []
    count = len(take.notes.events)
    if count > MOST_EVENTS:
        warnings.append(f"{name} holds the first {MOST_EVENTS:,} of {count:,} events, which is all that C3D can count.")
    elif count > LONGEST_LIST:
        warnings.append(
            f"{name} holds all {count:,} events, but some programs read only the first {LONGEST_LIST} of a C3D."
        )
    if shortened:
        starts = listed(dict.fromkeys(f"{text[:20]}…" for text in shortened))
        warnings.append(f"{name} has these names cut short, as C3D has no room for them whole: {starts}")
    return warnings + analog_warnings(take, name)


def _header(take: Take, first_block: int) -> bytes:
    """Its frame numbers have 16 bits. The group TRIAL has the true ones."""
    count = min(len(take.points), LARGEST_WORD)
    first = min(take.first_frame, LARGEST_WORD + 1 - count)
    words = (len(take.labels), 0, first, first + count - 1, 0)  # the zeros are analog values, and the gap to fill
    header = struct.pack("<2B5Hf2Hf", 2, C3D_KEY, *words, -1.0, first_block, 0, take.rate)  # a scale below 0 is floats
    return header.ljust(BLOCK, b"\0")


def _parameters(take: Take, first_block: int) -> "_Section":
    section = _Section()
    count = len(take.points)
    section.number("POINT:USED", WORD, len(take.labels))
    section.number("POINT:FRAMES", WORD, min(count, LARGEST_WORD))
    if count > LARGEST_WORD:
        section.number("POINT:LONG_FRAMES", FLOAT, count)
    section.number("POINT:DATA_START", WORD, first_block)
    section.number("POINT:SCALE", FLOAT, -1)
    section.number("POINT:RATE", FLOAT, take.rate)
    section.text("POINT:UNITS", take.units)
    section.texts("POINT:LABELS", take.labels)
    section.texts("POINT:DESCRIPTIONS", [""] * len(take.labels))
    section.texts("POINT:MODELED_MARKERS", take.computed)
    section.number("ANALOG:USED", WORD, 0)
    section.number("ANALOG:RATE", FLOAT, 0)
    section.number("ANALOG:GEN_SCALE", FLOAT, 1)
    for name, kind in (("LABELS", TEXT), ("DESCRIPTIONS", TEXT), ("UNITS", TEXT), ("SCALE", FLOAT), ("OFFSET", WORD)):
        section.empty(f"ANALOG:{name}", kind)
    section.number("FORCE_PLATFORM:USED", WORD, 0)
    for name, frame in (("START", take.first_frame), ("END", take.last_frame)):
        high, low = divmod(frame, LARGEST_WORD + 1)
        section.numbers(f"TRIAL:ACTUAL_{name}_FIELD", WORD, [low, high])
    if take.notes.events:
        _add_events(section, take.notes)
    if take.notes.subjects:
        section.number("SUBJECTS:USED", WORD, len(take.notes.subjects))
        section.texts("SUBJECTS:NAMES", take.notes.subjects)
    for name, values in take.notes.timecode.items():
        if name == "STANDARD":
            section.texts(f"TIMECODE:{name}", values)
        else:
            section.numbers(f"TIMECODE:{name}", WORD, values)
    return section


def _add_events(section: "_Section", notes: Notes) -> None:
    seconds, labels, details = zip(*notes.labelled_events()[:MOST_EVENTS])
    section.number("EVENT:USED", WORD, len(seconds))
    section.texts("EVENT:LABELS", labels)
    section.numbers("EVENT:TIMES", FLOAT, [divmod(time, 60) for time in seconds])
    section.texts("EVENT:CONTEXTS", [each.context for each in details])
    section.texts("EVENT:SUBJECTS", [each.subject for each in details])
    section.texts("EVENT:DESCRIPTIONS", [each.description for each in details])
    section.numbers("EVENT:ICON_IDS", WORD, [each.icon for each in details])
    section.numbers("EVENT:GENERIC_FLAGS", WORD, [each.generic for each in details])
    if contexts := list(dict.fromkeys(each.context for each in details if each.context)):
        section.number("EVENT_CONTEXT:USED", WORD, len(contexts))
        section.texts("EVENT_CONTEXT:LABELS", contexts)


class _Section:
    """The parameters, by names such as POINT:LABELS. A list of over 255 entries continues in LABELS2, and so on."""

    def __init__(self) -> None:
        self.shortened: list[str] = []  # the texts that had to be cut
        self._groups: dict[str, int] = {}
        self._records: list[bytes] = []

    def number(self, name: str, kind: int, value: float) -> None:
        self._add(name, kind, (), _packed(kind, value))

    def numbers(self, name: str, kind: int, values: Sequence[Any]) -> None:
        for key, part in _continued(name, values):
            self._add(key, kind, np.shape(part)[::-1], _packed(kind, part))

    def text(self, name: str, value: str) -> None:
        self._add(name, TEXT, (len(value.encode()),), value.encode())

    def texts(self, name: str, values: Sequence[str]) -> None:
        for key, part in _continued(name, values):
            room = min(LONGEST_LIST, LONGEST_RECORD // len(part))
            self.shortened += [text for text in part if len(text.encode()) > room]
            entries = [text.encode()[:room].decode(errors="ignore").encode() for text in part]  # in whole characters
            width = max(1, *map(len, entries))
            self._add(key, TEXT, (width, len(part)), b"".join(entry.ljust(width) for entry in entries))

    def empty(self, name: str, kind: int) -> None:
        self._add(name, kind, (0, 0) if kind == TEXT else (0,), b"")

    def as_bytes(self) -> bytes:
        """Return whole blocks. Zeros follow the last record, which ends the list."""
        records = b"".join(self._records)
        blocks = (4 + len(records) + 2) // BLOCK + 1
        return (bytes([1, C3D_KEY, min(blocks, 255), INTEL]) + records).ljust(blocks * BLOCK, b"\0")

    def _add(self, name: str, kind: int, sizes: Sequence[int], data: bytes) -> None:
        group, _, own = name.partition(":")
        if group not in self._groups:
            self._groups[group] = len(self._groups) + 1
            self._records.append(_record(group, -self._groups[group], b""))
        self._records.append(
            _record(own, self._groups[group], struct.pack("bB", kind, len(sizes)) + bytes(sizes) + data)
        )


def _record(name: str, group: int, content: bytes) -> bytes:
    """A record has its name, a link to the next record, its content, and the length of a description."""
    link = 2 + len(content) + 1
    return struct.pack("2b", len(name), group) + name.encode() + struct.pack("<h", link) + content + b"\0"


def _continued(name: str, values: Sequence[Any]) -> list[tuple[str, Sequence[Any]]]:
    starts = range(0, len(values), LONGEST_LIST)
    names = [name, *(f"{name}{number}" for number in range(2, len(starts) + 1))]
    return [(key, values[start : start + LONGEST_LIST]) for key, start in zip(names, starts)]


def _packed(kind: int, values: Any) -> bytes:
    return np.array(values).astype("<f4" if kind == FLOAT else "<u2").tobytes()
