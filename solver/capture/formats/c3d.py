"""Read C3D files.

A file has a header, a section of parameters and then its frames. The header and the parameters both say how the frames
are laid out. This reader goes by the header, which is right in every dialect whose parameters are not.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ...options import Options
from ...storage.versioned_files import reading
from ..computed import computed_labels
from ..limits import check_size, check_whole, chosen_rate, distinct_labels, mark_gaps, no_markers
from ..take import Take, unit_named
from . import TakeFormat
from .c3d_header import C3dHeader, read_header
from .c3d_notes import read_notes
from .c3d_parameters import BLOCK, FLOAT, LARGEST_WORD, WORD, WORD_RANGE, Parameters, Processor
from .c3d_writing import write_c3d

LARGEST_SECTION = 1 << 24  # bytes of parameters that are read, however many a damaged header claims
UNBOUNDED_SECTION = 256 * BLOCK  # bytes that are read of parameters that no frames follow; their count has 8 bits
CHUNK_BYTES = 1 << 20  # of frames that are decoded at a time, so that the work stays in the cache
VALUES_PER_POINT = 4  # X, Y, Z and the residual of the cameras' triangulation, which is negative in a gap
CUT_LABEL_LENGTH = 4  # letters that Motion Analysis software keeps of a label
COMPUTED_GROUPS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS", "MODELED_MARKERS")


@dataclass(frozen=True)
class _FrameEncoding:
    """How one frame is stored: its points and then its analog values, all as floats or all as scaled integers."""

    processor: Processor
    point_count: int
    analog_count: int
    scale: float  # units for each step of an integer; negative for floats

    @property
    def has_floats(self) -> bool:
        return self.scale < 0

    @property
    def value_bytes(self) -> int:
        return FLOAT if self.has_floats else WORD

    @property
    def frame_bytes(self) -> int:
        return (VALUES_PER_POINT * self.point_count + self.analog_count) * self.value_bytes

    def decode(self, raw: bytes, frame_count: int) -> tuple[Array, Array]:
        """Return the (F, N, 3) coordinates in the file's units, and the (F, N) residuals."""
        frames = np.frombuffer(raw, np.uint8).reshape(frame_count, self.frame_bytes)
        point_bytes = frames[:, : VALUES_PER_POINT * self.point_count * self.value_bytes]
        if self.has_floats:
            values = self.processor.floats(point_bytes)
            scale = 1.0
        else:
            values = self.processor.words(point_bytes, signed=True)
            scale = self.scale
        values = values.reshape(frame_count, -1, VALUES_PER_POINT)
        with np.errstate(over="ignore", invalid="ignore"):
            return values[..., :3] * np.float32(scale), values[..., 3]


def read_c3d(path: Path, options: Options | None = None) -> Take:
    """Read every point of the file, in its own axes and with the units that it declares."""
    options = options or Options()
    with reading(path, "C3D"), path.open("rb") as file:
        header = read_header(path, file)
        parameters = _read_parameters(file, header)
        encoding = _frame_encoding(path, header, parameters)
        held = max(0, path.stat().st_size - header.frames_start) // encoding.frame_bytes
        first_frame, promised = _frame_range(header, parameters, held)
        check_whole(path, held, promised, options)
        frame_count = min(held, promised)
        check_size(path, frame_count, header.point_count)
        file.seek(header.frames_start)
        points, has_residual = _read_points(file, encoding, frame_count)

    if not np.isfinite(points[..., 0]).any():
        raise no_markers(path)
    labels = _point_labels(parameters, header.point_count)
    declared_computed = {name for group in COMPUTED_GROUPS for name in parameters.texts(f"POINT:{group}")}
    stated_units = parameters.texts("POINT:UNITS")
    rate_by_analog = parameters.number("ANALOG:RATE") / header.analog_samples
    rate = chosen_rate(path, [header.rate, parameters.number("POINT:RATE"), rate_by_analog], options)
    return Take(
        name=path.name,
        labels=labels,
        points=points,
        rate=rate,
        units=unit_named(stated_units[0]) if stated_units else "",
        first_frame=first_frame,
        computed=computed_labels(labels, declared_computed, has_residual),
        notes=read_notes(header, parameters, rate if options.rate else None),
        analog_channels=header.analog_count // header.analog_samples,
    )


def _read_parameters(file: IO[bytes], header: C3dHeader) -> Parameters:
    """Read all that lies before the frames, because some files understate the length of their parameters."""
    room = header.frames_start - header.parameters_start
    length = min(room, LARGEST_SECTION) if room > 0 else UNBOUNDED_SECTION
    file.seek(header.parameters_start)
    return Parameters(file.read(length), header.processor)


def _frame_encoding(path: Path, header: C3dHeader, parameters: Parameters) -> _FrameEncoding:
    if not header.point_count:
        raise no_markers(path)
    scale = header.scale or parameters.number("POINT:SCALE")
    if not 0 < abs(scale) < np.inf or header.frames_start < BLOCK:
        raise FleshoutError(f"{path} has a damaged header, which does not say where its points are; copy it again.")
    return _FrameEncoding(header.processor, header.point_count, header.analog_count, scale)


def _frame_range(header: C3dHeader, parameters: Parameters, held: int) -> tuple[int, int]:
    """Return the first frame's number, and the count of frames that the file promises. It has room for `held`.

    Past 16 bits, the header's numbers either stop at their largest or wrap round. A larger count from the parameters is
    believed only if it explains the header in one of those two ways.
    """
    header_count = (header.last_frame - header.first_frame) % WORD_RANGE + 1
    has_stopped = header.last_frame == LARGEST_WORD
    trial_first = _double_word(parameters, "TRIAL:ACTUAL_START_FIELD")
    trial_count = _double_word(parameters, "TRIAL:ACTUAL_END_FIELD") - trial_first + 1
    stated_counts = [trial_count, int(parameters.number("POINT:LONG_FRAMES")), int(parameters.number("POINT:FRAMES"))]

    def explains_header(stated: int) -> bool:
        has_wrapped = (stated - header_count) % WORD_RANGE == 0
        return stated > header_count and (has_stopped or has_wrapped)

    longer_counts = list(filter(explains_header, stated_counts))
    if longer_counts:
        count = longer_counts[0]
    elif has_stopped and trial_count != header_count:
        count = max(held, header_count)
    else:
        count = header_count

    if trial_first > 0 and trial_count == count:
        return trial_first, count
    return max(header.first_frame, 1), count


def _double_word(parameters: Parameters, name: str) -> int:
    """Return a number that is stored as its low word and then its high one. A missing word is zero."""
    low, high, *_ = [*parameters.numbers(name), 0, 0]
    return int(low + high * WORD_RANGE)


def _read_points(file: IO[bytes], encoding: _FrameEncoding, frame_count: int) -> tuple[Array, Array]:
    """Return the (F, N, 3) points with NaN in their gaps, and (N,) whether each is ever seen with a residual."""
    points = np.empty((frame_count, encoding.point_count, 3), np.float32)
    has_residual = np.zeros(encoding.point_count, bool)
    chunk_frames = max(1, CHUNK_BYTES // encoding.frame_bytes)
    for start in range(0, frame_count, chunk_frames):
        chunk = points[start : start + chunk_frames]
        coordinates, residuals = encoding.decode(file.read(len(chunk) * encoding.frame_bytes), len(chunk))
        chunk[:] = coordinates
        with np.errstate(invalid="ignore"):
            chunk[residuals < 0] = np.nan
        mark_gaps(chunk)
        has_residual |= ((residuals > 0) & np.isfinite(chunk[..., 0])).any(axis=0)
    return points, has_residual


def _point_labels(parameters: Parameters, count: int) -> tuple[str, ...]:
    """Return distinct labels. Motion Analysis software cuts them short, and keeps the whole names as descriptions."""
    labels = parameters.texts("POINT:LABELS")[:count]
    descriptions = parameters.texts("POINT:DESCRIPTIONS")[:count]
    are_cut = len(set(labels)) < len(labels) and max(map(len, labels)) <= CUT_LABEL_LENGTH
    initials_agree = all(description[:1].upper() == label[:1] for description, label in zip(descriptions, labels))
    if are_cut and initials_agree and len(set(descriptions)) == count:
        labels = descriptions
    return distinct_labels(labels, count)


FORMAT = TakeFormat("C3D", ".c3d", read_c3d, write_c3d, reads_any_suffix=True)
