"""Write a take as a plain Intel float C3D. The layout is that of the C3D user guide, at c3d.org."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...errors import FleshoutError, listed
from ...storage.drafts import replacing
from ..limits import analog_warnings
from ..take import Notes, Take
from .c3d_parameters import (
    BLOCK,
    C3D_KEY,
    FLOAT,
    INTEL,
    LARGEST_WORD,
    LONGEST_LIST,
    SECTION_HEADER_BYTES,
    TEXT,
    WORD,
    WORD_RANGE,
    continued_name,
)

LONGEST_RECORD = 32_000  # bytes of values; the link to the next record is a signed 16-bit number
LONGEST_LABEL = 120  # bytes, so that a full list of labels fits in one record
MOST_EVENTS = 32_767  # their count is a signed 16-bit number
MOST_COUNTED_BLOCKS = 255  # the parameter section states its length in one byte
FRAMES_AT_ONCE = 4096  # bounds the memory that encoding takes
PARAMETER_BLOCK = 2  # the parameters follow the header, which is block 1
FLOAT_SCALE = -1.0  # a negative scale says that coordinates are floats

# What each point's fourth value, its residual, tells other readers.
SEEN_RESIDUAL = 1
COMPUTED_RESIDUAL = 0
GAP_RESIDUAL = -1


def write_c3d(take: Take, path: Path) -> list[str]:
    """Write every point, with gaps marked as gaps. Return warnings of what the file does not hold."""
    for label in take.labels:
        if len(label.encode()) > LONGEST_LABEL:
            raise FleshoutError(f"{path} cannot hold a label as long as {label[:40]}…; shorten it.")
    take = replace(take, first_frame=max(take.first_frame, 1))  # C3D has no lower number
    # The parameters say in which block the frames start, so they are laid out once to learn their own length.
    frames_block = PARAMETER_BLOCK + len(_parameters(take, 0).as_bytes()) // BLOCK
    parameters = _parameters(take, frames_block)
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_header(take, frames_block) + parameters.as_bytes())
        _write_frames(take, file)
        file.write(bytes(-file.tell() % BLOCK))  # zeros fill the last block
    return _warnings(take, parameters.shortened, path.name)


def _write_frames(take: Take, file: IO[bytes]) -> None:
    is_computed = np.array([label in take.computed for label in take.labels], bool)
    residuals_if_seen = np.where(is_computed, COMPUTED_RESIDUAL, SEEN_RESIDUAL).astype(np.float32)
    for start in range(0, len(take.points), FRAMES_AT_ONCE):
        points = take.points[start : start + FRAMES_AT_ONCE]
        residuals = np.where(np.isnan(points[..., 0]), GAP_RESIDUAL, residuals_if_seen)
        file.write(np.dstack([np.nan_to_num(points), residuals]).astype("<f4").tobytes())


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


def _header(take: Take, frames_block: int) -> bytes:
    """Return the first block. Its frame numbers have 16 bits, and the group TRIAL has the true ones."""
    count = min(len(take.points), LARGEST_WORD)
    first_frame = min(take.first_frame, WORD_RANGE - count)
    header = struct.pack(
        "<2B5Hf2Hf",
        PARAMETER_BLOCK,
        C3D_KEY,
        len(take.labels),
        0,  # analog values in a frame
        first_frame,
        first_frame + count - 1,
        0,  # the longest gap that a reader may fill
        FLOAT_SCALE,
        frames_block,
        0,  # analog samples in a frame
        take.rate,
    )
    return header.ljust(BLOCK, b"\0")


def _parameters(take: Take, frames_block: int) -> "_ParameterWriter":
    section = _ParameterWriter()
    _add_points(section, take, frames_block)
    _add_empty_analog(section)
    _add_frame_range(section, take)
    if take.notes.events:
        _add_events(section, take.notes)
    if take.notes.subjects:
        section.number("SUBJECTS:USED", WORD, len(take.notes.subjects))
        section.texts("SUBJECTS:NAMES", take.notes.subjects)
    _add_timecode(section, take.notes)
    return section


def _add_points(section: "_ParameterWriter", take: Take, frames_block: int) -> None:
    count = len(take.points)
    section.number("POINT:USED", WORD, len(take.labels))
    section.number("POINT:FRAMES", WORD, min(count, LARGEST_WORD))
    if count > LARGEST_WORD:
        section.number("POINT:LONG_FRAMES", FLOAT, count)
    section.number("POINT:DATA_START", WORD, frames_block)
    section.number("POINT:SCALE", FLOAT, FLOAT_SCALE)
    section.number("POINT:RATE", FLOAT, take.rate)
    section.text("POINT:UNITS", take.units)
    section.texts("POINT:LABELS", take.labels)
    section.texts("POINT:DESCRIPTIONS", [""] * len(take.labels))
    section.texts("POINT:MODELED_MARKERS", take.computed)


def _add_empty_analog(section: "_ParameterWriter") -> None:
    """Add the groups that the format requires even of a file without analog channels."""
    section.number("ANALOG:USED", WORD, 0)
    section.number("ANALOG:RATE", FLOAT, 0)
    section.number("ANALOG:GEN_SCALE", FLOAT, 1)
    section.empty("ANALOG:LABELS", TEXT)
    section.empty("ANALOG:DESCRIPTIONS", TEXT)
    section.empty("ANALOG:UNITS", TEXT)
    section.empty("ANALOG:SCALE", FLOAT)
    section.empty("ANALOG:OFFSET", WORD)
    section.number("FORCE_PLATFORM:USED", WORD, 0)


def _add_frame_range(section: "_ParameterWriter", take: Take) -> None:
    for name, frame in (("START", take.first_frame), ("END", take.last_frame)):
        high, low = divmod(frame, WORD_RANGE)
        section.numbers(f"TRIAL:ACTUAL_{name}_FIELD", WORD, [low, high])


def _add_timecode(section: "_ParameterWriter", notes: Notes) -> None:
    for name, values in notes.timecode.items():
        if name == "STANDARD":
            section.texts(f"TIMECODE:{name}", values)
        else:
            section.numbers(f"TIMECODE:{name}", WORD, values)


def _add_events(section: "_ParameterWriter", notes: Notes) -> None:
    seconds, labels, details = zip(*notes.labelled_events()[:MOST_EVENTS])
    section.number("EVENT:USED", WORD, len(seconds))
    section.texts("EVENT:LABELS", labels)
    section.numbers("EVENT:TIMES", FLOAT, [divmod(time, 60) for time in seconds])  # minutes and seconds
    section.texts("EVENT:CONTEXTS", [each.context for each in details])
    section.texts("EVENT:SUBJECTS", [each.subject for each in details])
    section.texts("EVENT:DESCRIPTIONS", [each.description for each in details])
    section.numbers("EVENT:ICON_IDS", WORD, [each.icon for each in details])
    section.numbers("EVENT:GENERIC_FLAGS", WORD, [each.generic for each in details])
    contexts = list(dict.fromkeys(each.context for each in details if each.context))
    if contexts:
        section.number("EVENT_CONTEXT:USED", WORD, len(contexts))
        section.texts("EVENT_CONTEXT:LABELS", contexts)


class _ParameterWriter:
    """Collects parameters by names such as POINT:LABELS. A list of over 255 entries continues in LABELS2, and so on."""

    def __init__(self) -> None:
        self.shortened: list[str] = []  # the texts that had to be cut
        self._group_numbers: dict[str, int] = {}
        self._records: list[bytes] = []

    def number(self, name: str, kind: int, value: float) -> None:
        self._add(name, kind, (), _packed(kind, value))

    def numbers(self, name: str, kind: int, values: Sequence[Any]) -> None:
        for part_name, part in _continued(name, values):
            dimensions = np.shape(part)[::-1]  # C3D lists the fastest axis first
            self._add(part_name, kind, dimensions, _packed(kind, part))

    def text(self, name: str, value: str) -> None:
        encoded = value.encode()
        self._add(name, TEXT, (len(encoded),), encoded)

    def texts(self, name: str, values: Sequence[str]) -> None:
        for part_name, part in _continued(name, values):
            room = min(LONGEST_LIST, LONGEST_RECORD // len(part))
            self.shortened += [text for text in part if len(text.encode()) > room]
            entries = [_encoded_within(text, room) for text in part]
            width = max(1, *map(len, entries))
            self._add(part_name, TEXT, (width, len(part)), b"".join(entry.ljust(width) for entry in entries))

    def empty(self, name: str, kind: int) -> None:
        dimensions = (0, 0) if kind == TEXT else (0,)
        self._add(name, kind, dimensions, b"")

    def as_bytes(self) -> bytes:
        """Return whole blocks. At least two zeros follow the last record, which ends the list."""
        records = b"".join(self._records)
        block_count = (SECTION_HEADER_BYTES + len(records) + 2) // BLOCK + 1
        section_header = bytes([1, C3D_KEY, min(block_count, MOST_COUNTED_BLOCKS), INTEL])
        return (section_header + records).ljust(block_count * BLOCK, b"\0")

    def _add(self, full_name: str, kind: int, dimensions: Sequence[int], data: bytes) -> None:
        group, _, name = full_name.partition(":")
        if group not in self._group_numbers:
            self._group_numbers[group] = len(self._group_numbers) + 1
            self._records.append(_record(group, -self._group_numbers[group], b""))
        content = struct.pack("bB", kind, len(dimensions)) + bytes(dimensions) + data
        self._records.append(_record(name, self._group_numbers[group], content))


def _record(name: str, group: int, content: bytes) -> bytes:
    """Return a record: its name, the link to the next record, its content, and an empty description."""
    link = 2 + len(content) + 1  # past the link itself, the content and the description's length
    return struct.pack("2b", len(name), group) + name.encode() + struct.pack("<h", link) + content + b"\0"


def _continued(name: str, values: Sequence[Any]) -> list[tuple[str, Sequence[Any]]]:
    """Split a list into the parts that fit in one record each, and return those with their names."""
    parts = [values[start : start + LONGEST_LIST] for start in range(0, len(values), LONGEST_LIST)]
    return [(continued_name(name, number), part) for number, part in enumerate(parts)]


def _encoded_within(text: str, room: int) -> bytes:
    """Return as many whole characters as fit in `room` bytes of UTF-8."""
    return text.encode()[:room].decode(errors="ignore").encode()


def _packed(kind: int, values: Any) -> bytes:
    dtype = "<f4" if kind == FLOAT else "<u2"
    return np.array(values).astype(dtype).tobytes()
