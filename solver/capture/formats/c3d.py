"""Read C3D files. The header says where the points are, as it is right in every dialect whose parameters are not."""

from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError
from ...options import Options
from ...storage.versioned_files import reading
from ..computed import computed_labels
from ..limits import check_size, check_whole, chosen_rate, distinct_labels, no_markers, with_gaps
from ..take import EventDetails, Notes, Take, unit_named
from . import TakeFormat
from .c3d_parameters import BLOCK, C3D_KEY, LARGEST_WORD, LONGEST_LIST, Parameters, Processor
from .c3d_writing import write_c3d

LARGEST_SECTION, CHUNK = 1 << 24, 1 << 24  # bytes of parameters, and of frames at a time
HEADER_EVENTS = 18
COMPUTED_GROUPS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS", "MODELED_MARKERS")
TIMECODE_NUMBERS = ("USED", "TIMECODES", "OFFSETS", "DROP_FRAMES", "FIELD_NUMBERS", "SUBFRAMESPERFRAME")


def read_c3d(path: Path, options: Options | None = None) -> Take:
    """Every point of the file, in its own axes and with the units that it declares."""
    options = options or Options()
    with reading(path, "C3D"), path.open("rb") as file:
        header, size = file.read(BLOCK), path.stat().st_size
        if len(header) < BLOCK or header[1] != C3D_KEY or header[0] < 2:
            raise FleshoutError(f"{path} is not a C3D file; export the take as C3D from the capture software.")
        file.seek(section := (header[0] - 1) * BLOCK)
        processor = Processor(sum(file.read(4)[3:]))
        _, count, analogs, first, last, _, _, _, data_block, per_frame = processor.words(header[:20]).tolist()
        scale, _, rate = processor.floats(header[12:24]).tolist()
        file.seek(section)
        start = (data_block - 1) * BLOCK
        parameters = Parameters(
            file.read(min(start - section, LARGEST_SECTION) if start > section else 1 << 17), processor
        )
        if not count:
            raise no_markers(path)
        if not 0 < abs(scale := scale or parameters.number("POINT:SCALE")) < np.inf or start < BLOCK:
            raise FleshoutError(f"{path} has a damaged header, which does not say where its points are; copy it again.")
        width = 4 if scale < 0 else 2
        held = max(0, size - start) // (stride := (4 * count + analogs) * width)
        first, promised = _frame_range(first, last, parameters, held)
        check_whole(path, held, promised, options)
        check_size(path, frames := min(held, promised), count)
        file.seek(start)
        points, measured = _points(file, processor, (frames, count), stride, scale)

    if not np.isfinite(points[..., 0]).any():
        raise no_markers(path)
    rates = (rate, parameters.number("POINT:RATE"), parameters.number("ANALOG:RATE") / max(per_frame, 1))
    labels = _labels(parameters.texts("POINT:LABELS")[:count], parameters.texts("POINT:DESCRIPTIONS")[:count], count)
    declared = {name for group in COMPUTED_GROUPS for name in parameters.texts(f"POINT:{group}")}
    rate = chosen_rate(path, rates, options)
    events, details = _events(header, parameters, processor)
    subjects = tuple(filter(None, parameters.texts("SUBJECTS:NAMES")))
    if options.rate and rates[0] >= 1:  # events stay on their frames
        events = tuple((seconds * rates[0] / rate, name) for seconds, name in events)
    return Take(
        name=path.name,
        labels=labels,
        points=points,
        rate=rate,
        units=unit_named("".join(parameters.texts("POINT:UNITS")[:1])),
        first_frame=first,
        computed=computed_labels(labels, declared, measured),
        notes=Notes(events, _timecode(parameters), subjects, details),
        analog_channels=analogs // max(per_frame, 1),
    )


def _frame_range(first: int, last: int, parameters: Parameters, held: int) -> tuple[int, int]:
    """The first frame's number, and the count. Past 16 bits, the header's numbers stop or wrap round."""
    start, end = (
        int(np.dot([*parameters.numbers(f"TRIAL:ACTUAL_{name}_FIELD"), 0, 0][:2], (1, LARGEST_WORD + 1)))
        for name in ("START", "END")
    )
    short = (last - first) % (LARGEST_WORD + 1) + 1
    stated = [end - start + 1, *(int(parameters.number(f"POINT:{name}")) for name in ("LONG_FRAMES", "FRAMES"))]
    longer = [n for n in stated if n > short and (last == LARGEST_WORD or not (n - short) % (LARGEST_WORD + 1))]
    count = next(iter(longer), max(held, short) if last == LARGEST_WORD and stated[0] != short else short)
    return start if start > 0 and stated[0] == count else max(first, 1), count


def _points(
    file: IO[bytes], processor: Processor, shape: tuple[int, int], stride: int, scale: float
) -> tuple[Array, Array]:
    """(F, N, 3), and the (N,) points that ever have a camera's residual."""
    points, measured = np.empty((*shape, 3), np.float32), np.zeros(shape[1], bool)
    for part in np.split(points, range(step := max(1, CHUNK // stride), len(points), step)):
        raw = np.frombuffer(file.read(len(part) * stride), np.uint8).reshape(len(part), stride)
        own = raw[:, : shape[1] * (16 if scale < 0 else 8)]
        values = (processor.floats(own) if scale < 0 else processor.words(own, signed=True)).reshape(len(part), -1, 4)
        with np.errstate(over="ignore", invalid="ignore"):
            part[:] = np.where(values[..., 3:] < 0, np.nan, values[..., :3] * np.float32(1 if scale < 0 else scale))
        measured |= ((values[..., 3] > 0) & np.isfinite(with_gaps(part)[..., 0])).any(axis=0)
    return points, measured


def _labels(labels: list[str], descriptions: list[str], count: int) -> tuple[str, ...]:
    # Motion Analysis software cuts labels to four letters, and keeps the whole names as descriptions.
    cut = len(set(labels)) < len(labels) and max(map(len, labels)) <= 4
    if cut and len(set(descriptions)) == count and all(d[:1].upper() == n[:1] for d, n in zip(descriptions, labels)):
        labels = descriptions
    return distinct_labels(labels, count)


def _events(
    header: bytes, parameters: Parameters, processor: Processor
) -> tuple[tuple[tuple[float, str], ...], tuple[EventDetails, ...]]:
    """Return the events in order of time, and their details if any has some."""
    found = _group_events(parameters) or _header_events(header, processor)
    timed = [(round(seconds, 5), each.name_of(label), each) for seconds, label, each in found if abs(seconds) < 1e6]
    timed.sort()
    events = tuple((seconds, name) for seconds, name, _ in timed)
    details = tuple(each for _, _, each in timed)
    return events, details if any(each != EventDetails() for each in details) else ()


def _group_events(parameters: Parameters) -> list[tuple[float, str, EventDetails]]:
    times = parameters.numbers("EVENT:TIMES")
    seconds = [60 * minutes + rest for minutes, rest in zip(times[::2], times[1::2])]
    texts = [chain(parameters.texts(f"EVENT:{name}"), repeat("")) for name in ("CONTEXTS", "SUBJECTS", "DESCRIPTIONS")]
    codes = [chain(map(int, parameters.numbers(f"EVENT:{name}")), repeat(0)) for name in ("ICON_IDS", "GENERIC_FLAGS")]
    events = list(zip(seconds, parameters.texts("EVENT:LABELS"), map(EventDetails, *texts, *codes)))
    return events[: int(parameters.number("EVENT:USED"))]


def _header_events(header: bytes, processor: Processor) -> list[tuple[float, str, EventDetails]]:
    """Older files keep a few events in the header, with labels of four letters."""
    count = int(processor.words(header[300:302])[0])
    if count > HEADER_EVENTS:
        return []
    labels = [header[at : at + 4].strip(b" \0").decode(errors="backslashreplace") for at in range(396, 468, 4)]
    return list(zip(processor.floats(header[304:376]).tolist(), labels[:count], repeat(EventDetails())))


def _timecode(parameters: Parameters) -> dict[str, Any]:
    if len(parameters.numbers("TIMECODE:TIMECODES")) < 4 or not parameters.number("TIMECODE:USED"):
        return {}
    numbers = {
        name: [int(n) & LARGEST_WORD for n in parameters.numbers(f"TIMECODE:{name}")] for name in TIMECODE_NUMBERS
    }
    found = numbers | {"STANDARD": parameters.texts("TIMECODE:STANDARD")}
    return {name: values[:LONGEST_LIST] for name, values in found.items() if values}


FORMAT = TakeFormat("C3D", ".c3d", read_c3d, write_c3d, reads_any_suffix=True)
