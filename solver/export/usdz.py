"""Pack a USD stage and its textures into one .usdz file, as the USDZ specification lays it out.

USD's own packer reports no failed write, and on Windows it fails on a name that is not ASCII.
"""

import shutil
import struct
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from ..errors import FleshoutError

LARGEST_PACKAGE = 2_000_000_000  # bytes; past 2 GiB Python adds the Zip64 fields, which would shift the data
ALIGNMENT = 64  # bytes; readers map each member's data straight into memory
LOCAL_HEADER_BYTES = 30  # before a member's name
FIELD_HEADER_BYTES = 4  # an extra field's number and its length, which follow the name
PADDING_FIELD = 0x1986  # the number of the extra field that USD pads with


def write_usdz(stage: Path, path: Path) -> None:
    """Store the stage first, and then every other file in and below its folder, all uncompressed."""
    others = sorted(file for file in stage.parent.rglob("*") if file.is_file() and file != stage)
    sources = [stage, *others]
    if sum(source.stat().st_size for source in sources) > LARGEST_PACKAGE:
        raise FleshoutError(f"{path} would pass the 2 GB that can be packed as USDZ; export it as .usdc.")
    with path.open("wb") as file, ZipFile(file, "w") as package:
        for source in sources:
            member = ZipInfo.from_file(source, source.relative_to(stage.parent), strict_timestamps=False)
            member.extra = _padding_field(file.tell(), member.filename)
            with source.open("rb") as content, package.open(member, "w") as target:
                shutil.copyfileobj(content, target)


def _padding_field(member_start: int, name: str) -> bytes:
    """Return the extra field that aligns the data of a member whose header starts at that byte."""
    unpadded_start = member_start + LOCAL_HEADER_BYTES + len(name.encode()) + FIELD_HEADER_BYTES
    padding = -unpadded_start % ALIGNMENT
    return struct.pack("<2H", PADDING_FIELD, padding) + bytes(padding)
