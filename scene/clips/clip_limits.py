"""The largest clip that is read. Each limit is checked as soon as the file tells its number."""

from pathlib import Path

from ...solver.errors import FleshoutError

MAX_BYTES = 500_000_000  # Blender's importers need about ten times a file's size in memory
MAX_BONES = 2_000  # a Rigify rig with its face has about 1,000
MAX_FRAMES = 216_000  # of one action: half an hour at 120 frames a second
MAX_BONE_FRAMES = 10_000_000  # bones times frames of one action, whose matrices then fill 480 MB


def check_file_size(path: Path) -> None:
    size = path.stat().st_size
    if not size:
        raise FleshoutError(f"{path.name} is empty; export it again.")
    if size > MAX_BYTES:
        sizes = f"{size / 1e6:,.0f} MB, and a clip may have {MAX_BYTES / 1e6:,.0f} MB"
        raise FleshoutError(f"{path.name} has {sizes}; export a part of it, or leave its meshes out.")


def check_bone_count(subject: str, bones: int) -> None:
    if bones > MAX_BONES:
        raise FleshoutError(f"{subject} has {bones:,} bones, and a clip may have {MAX_BONES:,}; export fewer.")


def check_frame_count(subject: str, bones: int, frames: int) -> None:
    most = min(MAX_FRAMES, MAX_BONE_FRAMES // bones)
    if frames > most:
        limit = f"a clip of {bones:,} bones may have {most:,}"
        raise FleshoutError(f"{subject} has {frames:,} frames, and {limit}; cut it into shorter clips.")
