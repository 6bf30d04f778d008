"""The numbers and the parameter section of a C3D file, as any of its three processors wrote them."""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array

BLOCK = 512  # bytes; each section of a file starts on a block
C3D_KEY = 0x50  # the second byte of every file
LARGEST_WORD = 65_535
WORD_RANGE = LARGEST_WORD + 1  # where a 16-bit count wraps round
LONGEST_LIST = 255  # entries in one parameter, and bytes in one text, as each size is a single byte
MOST_CONTINUATIONS = 257  # records that one list may run over, which is enough for a 16-bit count of entries
SECTION_HEADER_BYTES = 4  # before the first record; the last of them is the processor's type

# Processor types. Any other is taken for Intel.
INTEL = 84
DEC = 85
MIPS = 86

# Parameter types. Each one's absolute value is its size in bytes.
TEXT = -1
BYTE = 1
WORD = 2
FLOAT = 4


@dataclass(frozen=True)
class Processor:
    """Decodes numbers from bytes, or from the last axis of an array of bytes."""

    kind: int

    @property
    def _byte_order(self) -> str:
        return ">" if self.kind == MIPS else "<"

    def words(self, raw: bytes | Array, signed: bool = False) -> Array:
        """Return 16-bit integers."""
        dtype = "i2" if signed else "u2"
        return _byte_array(raw).view(self._byte_order + dtype)

    def floats(self, raw: bytes | Array) -> Array:
        """Return 32-bit IEEE floats."""
        if self.kind != DEC:
            return _byte_array(raw).view(self._byte_order + "f4").astype(np.float32)
        # DEC's floats have their two words exchanged, and an exponent that is higher by two.
        bits = _byte_array(raw).view("<u4")
        exchanged = bits << 16 | bits >> 16
        with np.errstate(invalid="ignore"):
            return exchanged.view(np.float32) / 4


class _ParameterRecord(NamedTuple):
    kind: int  # TEXT, BYTE, WORD or FLOAT
    dimensions: bytes  # one length for each axis; a text's first is its width
    data: bytes


class Parameters:
    """A file's parameters, by names such as POINT:LABELS. One that is missing reads as empty, or as zero."""

    def __init__(self, section: bytes, processor: Processor) -> None:
        self._processor = processor
        self._records = _parse_section(section, processor)

    def texts(self, name: str) -> list[str]:
        texts = []
        for record in self._continued(name):
            width = record.dimensions[0] if record.dimensions else 1
            if record.kind == TEXT and width:
                starts = range(0, len(record.data), width)
                texts += [_decode_text(record.data[start : start + width]) for start in starts]
        return texts

    def numbers(self, name: str) -> list[float]:
        """Return a parameter's finite values, whatever their type. Integers are read as unsigned."""
        values: list[float] = []
        for record in self._continued(name):
            if record.kind == BYTE:
                values.extend(record.data)
            elif record.kind == WORD:
                values.extend(self._processor.words(record.data))
            elif record.kind == FLOAT:
                values.extend(self._processor.floats(record.data))
        return [float(value) for value in values if math.isfinite(value)]

    def number(self, name: str) -> float:
        values = self.numbers(name)
        return values[0] if values else 0.0

    def _continued(self, name: str) -> list[_ParameterRecord]:
        """Return a parameter's records. One holds 255 entries, and LABELS goes on in LABELS2, LABELS3 and so on."""
        keys = [continued_name(name, part) for part in range(MOST_CONTINUATIONS)]
        return [self._records[key] for key in keys if key in self._records]


def continued_name(name: str, part: int) -> str:
    """Return the name of a long list's record, counted from zero: LABELS, LABELS2, LABELS3 and so on."""
    return f"{name}{part + 1}" if part else name


def _parse_section(section: bytes, processor: Processor) -> dict[str, _ParameterRecord]:
    """Return the parameters by their full names. Whatever follows a broken record is left out.

    The section is a linked list. Each record has the length of its name, its group's number, its name, the distance to
    the next record, its content and a description. One with a negative number names that group, and has no content.
    """
    group_names: dict[int, str] = {}
    parameters: list[tuple[int, str, _ParameterRecord]] = []
    offset = SECTION_HEADER_BYTES
    while offset + 2 <= len(section):
        name_length, group = struct.unpack_from("2b", section, offset)
        link_offset = offset + 2 + abs(name_length)  # a negative length marks the record as locked
        if not name_length or not group or link_offset + 4 > len(section):
            break
        name = _decode_text(section[offset + 2 : link_offset]).upper()
        content_start = link_offset + 2
        if group < 0:
            group_names[-group] = name
            content_end = content_start
        else:
            record, content_end = _parse_content(section, content_start)
            if content_end > len(section):
                break
            parameters.append((group, name, record))
        link = int(processor.words(section[link_offset:content_start])[0])
        if not link:
            break
        offset = _next_record(section, link_offset + link, content_end)

    records: dict[str, _ParameterRecord] = {}
    for group, name, record in parameters:  # a group may be named after its parameters
        records.setdefault(f"{group_names.get(group)}:{name}", record)
    return records


def _parse_content(section: bytes, start: int) -> tuple[_ParameterRecord, int]:
    """Return the parameter whose content starts there, and the offset at which it claims to end."""
    kind, axis_count = struct.unpack_from("bB", section, start)
    dimensions = section[start + 2 : start + 2 + axis_count]
    data_start = start + 2 + len(dimensions)
    data_end = data_start + math.prod(dimensions) * abs(kind)
    return _ParameterRecord(kind, dimensions, section[data_start:data_end]), data_end


def _next_record(section: bytes, linked_offset: int, content_end: int) -> int:
    """Return the next record's offset.

    Some files have their links in the wrong byte order. Then the next record follows this one's description.
    """
    if content_end <= linked_offset <= len(section):
        return linked_offset
    description_length = section[content_end] if content_end < len(section) else 0
    return content_end + 1 + description_length


def _byte_array(raw: bytes | Array) -> Array:
    return np.frombuffer(raw, np.uint8) if isinstance(raw, bytes) else np.ascontiguousarray(raw)


def _decode_text(raw: bytes) -> str:
    """Return the text before the first zero byte, with single spaces between its words."""
    text = raw.partition(b"\0")[0].decode(errors="backslashreplace")
    return " ".join(text.split())
