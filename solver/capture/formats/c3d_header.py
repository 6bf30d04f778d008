"""The first block of a C3D file, which says where the other sections are and how the frames are laid out."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...errors import FleshoutError
from ..take import CLIP_FORMATS
from .c3d_parameters import BLOCK, C3D_KEY, SECTION_HEADER_BYTES, Processor

# Older files keep a few events in the header. The offsets are bytes from its start.
MOST_HEADER_EVENTS = 18
EVENT_COUNT_OFFSET = 300
EVENT_TIMES_OFFSET = 304
EVENT_LABELS_OFFSET = 396
EVENT_FIELD_BYTES = 4  # of a time, and of a label


@dataclass(frozen=True)
class C3dHeader:
    processor: Processor
    parameters_start: int  # bytes from the start of the file
    frames_start: int  # likewise
    point_count: int
    analog_count: int  # analog values in one frame, of all channels together
    analog_samples: int  # of each analog channel in one frame; at least one
    first_frame: int  # 16 bits, so it may have stopped or wrapped round
    last_frame: int  # likewise
    scale: float  # units for each step of an integer coordinate; negative if the coordinates are floats
    rate: float  # frames a second
    events: list[tuple[float, str]]  # each one's seconds and label


def read_header(path: Path, file: IO[bytes]) -> C3dHeader:
    block = file.read(BLOCK)
    if len(block) < BLOCK or block[1] != C3D_KEY or block[0] < 2:
        advice = "export the take as C3D from the capture software"
        if path.suffix.lower() != ".c3d":
            advice = f"give markers as .c3d, .trc, .csv, .tsv or .txt, a clip as {', '.join(CLIP_FORMATS)}, or a video"
        raise FleshoutError(f"{path} is not a C3D file; {advice}.")
    parameters_start = _block_offset(block[0])
    processor = _read_processor(file, parameters_start)
    words = processor.words(block[:20]).tolist()
    scale, _, rate = processor.floats(block[12:24]).tolist()
    return C3dHeader(
        processor=processor,
        parameters_start=parameters_start,
        frames_start=_block_offset(words[8]),
        point_count=words[1],
        analog_count=words[2],
        analog_samples=max(words[9], 1),
        first_frame=words[3],
        last_frame=words[4],
        scale=scale,
        rate=rate,
        events=_header_events(block, processor),
    )


def _block_offset(number: int) -> int:
    """Return the byte at which a block starts. Blocks are numbered from one."""
    return (number - 1) * BLOCK


def _read_processor(file: IO[bytes], parameters_start: int) -> Processor:
    """Return the processor that wrote the file. The header's numbers need it, but the parameter section names it."""
    file.seek(parameters_start + SECTION_HEADER_BYTES - 1)
    return Processor(int.from_bytes(file.read(1)))


def _header_events(block: bytes, processor: Processor) -> list[tuple[float, str]]:
    count = int(processor.words(block[EVENT_COUNT_OFFSET : EVENT_COUNT_OFFSET + 2])[0])
    if count > MOST_HEADER_EVENTS:
        return []
    length = count * EVENT_FIELD_BYTES
    seconds = processor.floats(block[EVENT_TIMES_OFFSET : EVENT_TIMES_OFFSET + length]).tolist()
    label_offsets = range(EVENT_LABELS_OFFSET, EVENT_LABELS_OFFSET + length, EVENT_FIELD_BYTES)
    padded_labels = [block[offset : offset + EVENT_FIELD_BYTES] for offset in label_offsets]
    labels = [label.strip(b" \0").decode(errors="backslashreplace") for label in padded_labels]
    return list(zip(seconds, labels))
