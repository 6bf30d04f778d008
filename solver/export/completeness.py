"""Tell a whole file from one that was cut off.

Blender's writers of USD, video and pictures report success on a full disk. Each of these formats ends in something
that its writer puts last, or says at its start how long it is.
"""

import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from ..errors import FleshoutError

SPACE_ADVICE = "check the free space there and in the temporary folder, or choose another place"
TAIL_BYTES = 32  # at the end of a file, which hold any of the end marks
PNG_END = b"IEND\xaeB`\x82"
ZSTD_SEEK_TABLE_END = b"\xb1\xea\x92\x8f"
COUNT_BYTES = 8  # of the count that starts a table, in binary USD and in Alembic
CRATE_TABLE_POINTER = 16  # the byte at which a binary USD file gives the offset of its table of contents
CRATE_SECTION_BYTES = 32  # an entry in that table: a name, a start and a size
ALEMBIC_HEADER_FIELDS = 5  # the byte after the magic word: the frozen flag, the version and the root group's offset
ALEMBIC_FROZEN = 0xFF
ALEMBIC_CHILD_BYTES = 8  # an entry in a group: one offset
MP4_BOX_HEADER_BYTES = 8  # a box's length and its type


def check_complete(path: Path, name: str = "") -> None:
    """Refuse a file that Blender left missing or cut off. `name` is what the message calls it, if not by its own."""
    if not is_complete(path):
        raise _cut_off(name or path.name)


def check_textures(folder: Path, sources: Iterable[Path], name: str) -> None:
    """Refuse the file of that name if a texture in the folder is only the start of the source that was copied there."""
    for source in sources:
        copy = folder / source.name
        is_shorter = copy.is_file() and source.is_file() and copy.stat().st_size < source.stat().st_size
        if is_shorter and source.read_bytes().startswith(copy.read_bytes()):
            raise _cut_off(name)


def _cut_off(name: str) -> FleshoutError:
    return FleshoutError(f"{name} cannot be written (it came out cut off, as on a full disk); {SPACE_ADVICE}.")


def is_complete(path: Path) -> bool:
    """Say whether the file exists and passes the check for its suffix, which must be a key of CHECKS."""
    try:
        with path.open("rb") as file:
            return CHECKS[path.suffix.lower()](file, path.stat().st_size)
    except (FileNotFoundError, struct.error):
        return False


def _unpack_at(file: IO[bytes], offset: int, layout: str) -> tuple[int, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _tail(file: IO[bytes], size: int) -> bytes:
    file.seek(max(0, size - TAIL_BYTES))
    return file.read()


def _is_whole_png(file: IO[bytes], size: int) -> bool:
    return _tail(file, size).endswith(PNG_END)


def _is_whole_blend(file: IO[bytes], size: int) -> bool:
    """A compressed file ends in its seek table, and a plain one in the block ENDB."""
    tail = _tail(file, size)
    return tail.endswith(ZSTD_SEEK_TABLE_END) or b"ENDB" in tail


def _is_whole_usd_text(file: IO[bytes], size: int) -> bool:
    """Blender writes one root prim, and only its closing brace is not indented."""
    return _tail(file, size).rstrip().endswith(b"\n}")


def _is_whole_usd_binary(file: IO[bytes], size: int) -> bool:
    """The header points to a table of contents, which comes last."""
    (table_start,) = _unpack_at(file, CRATE_TABLE_POINTER, "<Q")
    if not 0 < table_start < size:
        return False
    (section_count,) = _unpack_at(file, table_start, "<Q")
    table_end = table_start + COUNT_BYTES + section_count * CRATE_SECTION_BYTES
    return section_count > 0 and table_end <= size


def _is_whole_alembic(file: IO[bytes], size: int) -> bool:
    """The header is marked as frozen once the root group, which comes last, is written."""
    frozen, root_start = _unpack_at(file, ALEMBIC_HEADER_FIELDS, "<B2xQ")
    if frozen != ALEMBIC_FROZEN or not 0 < root_start < size:
        return False
    (child_count,) = _unpack_at(file, root_start, "<Q")
    return root_start + COUNT_BYTES + child_count * ALEMBIC_CHILD_BYTES <= size


def _is_whole_mp4(file: IO[bytes], size: int) -> bool:
    """Its boxes fill the file exactly, and one of them is the index, moov, which is written last."""
    offset = 0
    kinds = []
    while offset < size:
        length, kind = _unpack_at(file, offset, ">II")
        if length == 1:  # a 64-bit length follows
            (length,) = _unpack_at(file, offset + MP4_BOX_HEADER_BYTES, ">Q")
        if length < MP4_BOX_HEADER_BYTES:
            return False
        kinds.append(kind.to_bytes(4))
        offset += length
    return offset == size and b"moov" in kinds


CHECKS: dict[str, Callable[[IO[bytes], int], bool]] = {
    ".png": _is_whole_png,
    ".blend": _is_whole_blend,
    ".usda": _is_whole_usd_text,
    ".usd": _is_whole_usd_binary,
    ".usdc": _is_whole_usd_binary,
    ".abc": _is_whole_alembic,
    ".mp4": _is_whole_mp4,
}
