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
PADDING_FIELD = 0x1986  # the number of the extra field that USD pads with


def write_usdz(stage: Path, path: Path) -> None:
    """Store the stage first, and then every other file in and below its folder, all uncompressed."""
    others = sorted(file for file in stage.parent.rglob("*") if file.is_file() and file != stage)
    if sum(file.stat().st_size for file in (stage, *others)) > LARGEST_PACKAGE:
        raise FleshoutError(f"{path} would pass the 2 GB that can be packed as USDZ; export it as .usdc.")
    with path.open("wb") as file, ZipFile(file, "w") as package:
        for source in (stage, *others):
            member = ZipInfo.from_file(source, source.relative_to(stage.parent), strict_timestamps=False)
            data_start = file.tell() + LOCAL_HEADER_BYTES + len(member.filename.encode()) + 4
            padding = -data_start % ALIGNMENT
            member.extra = struct.pack("<2H", PADDING_FIELD, padding) + bytes(padding)
            with source.open("rb") as content, package.open(member, "w") as target:
                shutil.copyfileobj(content, target)
