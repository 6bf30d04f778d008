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
PNG_END = b"IEND\xaeB`\x82"
ZSTD_SEEK_TABLE_END = b"\xb1\xea\x92\x8f"
CRATE_SECTION_BYTES = 32  # an entry in a binary USD file's table of contents: a name, a start and a size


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
    try:
        with path.open("rb") as file:
            return CHECKS[path.suffix.lower()](file, path.stat().st_size)
    except (FileNotFoundError, struct.error):
        return False


def _read(file: IO[bytes], offset: int, layout: str) -> tuple[int, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _tail(file: IO[bytes], size: int) -> bytes:
    file.seek(max(0, size - 32))
    return file.read()


def _png(file: IO[bytes], size: int) -> bool:
    return _tail(file, size).endswith(PNG_END)


def _blend(file: IO[bytes], size: int) -> bool:
    """A compressed file ends in its seek table, and a plain one in the block ENDB."""
    tail = _tail(file, size)
    return tail.endswith(ZSTD_SEEK_TABLE_END) or b"ENDB" in tail


def _usd_text(file: IO[bytes], size: int) -> bool:
    """Blender writes one root prim, and only its closing brace is not indented."""
    return _tail(file, size).rstrip().endswith(b"\n}")


def _usd_binary(file: IO[bytes], size: int) -> bool:
    """The header points to a table of contents, which comes last."""
    (table,) = _read(file, 16, "<Q")
    if not 0 < table < size:
        return False
    (sections,) = _read(file, table, "<Q")
    return sections > 0 and table + 8 + sections * CRATE_SECTION_BYTES <= size


def _alembic(file: IO[bytes], size: int) -> bool:
    """The header is marked as frozen once the root group, which comes last, is written."""
    frozen, root = _read(file, 5, "<B2xQ")
    if frozen != 0xFF or not 0 < root < size:
        return False
    (children,) = _read(file, root, "<Q")
    return root + 8 + 8 * children <= size


def _mp4(file: IO[bytes], size: int) -> bool:
    """Its boxes fill the file exactly, and one of them is the index, which is written last."""
    offset = 0
    kinds = []
    while offset < size:
        length, kind = _read(file, offset, ">II")
        if length == 1:  # a 64-bit length follows
            (length,) = _read(file, offset + 8, ">Q")
        if length < 8:
            return False
        kinds.append(kind.to_bytes(4))
        offset += length
    return offset == size and b"moov" in kinds


CHECKS: dict[str, Callable[[IO[bytes], int], bool]] = {
    ".png": _png,
    ".blend": _blend,
    ".usda": _usd_text,
    ".usd": _usd_binary,
    ".usdc": _usd_binary,
    ".abc": _alembic,
    ".mp4": _mp4,
}
