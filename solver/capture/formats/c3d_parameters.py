"""The numbers and the parameter section of a C3D file, as any of its three processors wrote them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array

BLOCK = 512  # bytes; each section of a file starts on a block
C3D_KEY = 0x50  # the second byte of every file
LARGEST_WORD = 65_535
LONGEST_LIST = 255  # entries in one parameter, and bytes in one text, as each size is a single byte
INTEL, DEC, MIPS = 84, 85, 86  # processor types; any other is taken for Intel
TEXT, BYTE, WORD, FLOAT = -1, 1, 2, 4  # parameter types, which are also their sizes


@dataclass(frozen=True)
class Processor:
    kind: int

    def words(self, raw: bytes | Array, signed: bool = False) -> Array:
        """Of bytes, or of the last axis of an array of them."""
        return _bytes(raw).view(f"{'>' if self.kind == MIPS else '<'}{'i' if signed else 'u'}2")

    def floats(self, raw: bytes | Array) -> Array:
        if self.kind != DEC:
            return _bytes(raw).view(">f4" if self.kind == MIPS else "<f4").astype(np.float32)
        halves = _bytes(raw).view("<u4")  # DEC's have their words exchanged, and an exponent that is higher by two
        with np.errstate(invalid="ignore"):
            return (halves << 16 | halves >> 16).view(np.float32) / 4


class Parameters:
    """By names such as POINT:LABELS. Whatever follows a broken record is left out; the header says enough."""

    def __init__(self, section: bytes, processor: Processor) -> None:
        groups, records, at = dict[int, str](), list[tuple[int, str, int, bytes, bytes]](), 4
        while at + 2 <= len(section):
            length, group = np.frombuffer(section, np.int8, 2, at).tolist()
            link = at + 2 + abs(length)
            if not length or not group or link + 4 > len(section):
                break
            name, end = _text(section[at + 2 : link]).upper(), link + 2
            if group < 0:
                groups[-group] = name
            else:
                kind, sizes = (section[end] ^ 128) - 128, section[end + 2 : end + 2 + section[end + 1]]
                start = end + 2 + len(sizes)
                end = start + math.prod(sizes) * abs(kind)
                if end > len(section):
                    break
                records.append((group, name, kind, sizes, section[start:end]))
            # Some files have their links in the wrong byte order. Then the next record follows the description.
            step = int(processor.words(section[link : link + 2])[0])
            at = link + step if end <= link + step <= len(section) else end + 1 + sum(section[end : end + 1])
            if not step:
                break
        self._processor = processor
        self._records = {f"{groups.get(record[0])}:{record[1]}": record[2:] for record in records[::-1]}

    def texts(self, name: str) -> list[str]:
        found = []
        for kind, sizes, raw in self._continued(name):
            if kind == TEXT and (width := sizes[0] if sizes else 1):
                found += [_text(raw[start : start + width]) for start in range(0, len(raw), width)]
        return found

    def numbers(self, name: str) -> list[float]:
        """Whatever its type; empty if it has none. Integers are unsigned."""
        decoders: dict[int, Any] = {BYTE: list, WORD: self._processor.words, FLOAT: self._processor.floats}
        values = (value for kind, _, raw in self._continued(name) if kind in decoders for value in decoders[kind](raw))
        return [float(value) for value in values if math.isfinite(value)]

    def _continued(self, name: str) -> list[tuple[int, bytes, bytes]]:
        """Return a parameter's records. One holds 255 entries, and LABELS goes on in LABELS2, LABELS3 and so on."""
        keys = (name, *(f"{name}{number}" for number in range(2, 258)))
        return [self._records[key] for key in keys if key in self._records]

    def number(self, name: str) -> float:
        """Zero if it is missing."""
        return next(iter(self.numbers(name)), 0.0)


def _bytes(raw: bytes | Array) -> Array:
    return np.frombuffer(raw, np.uint8) if isinstance(raw, bytes) else np.ascontiguousarray(raw)


def _text(raw: bytes) -> str:
    return " ".join(raw.partition(b"\0")[0].decode(errors="backslashreplace").split())
