"""C3D files. The header says where the points are, as it is right in every dialect whose parameters are not.

ezc3d lays out the parameters of the files that are written. It does not read: see docs/architecture.md.
"""

import re
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..files import reading, replacing
from ..options import Options
from .c3d_parameters import TEXT, WORD, Parameters, Processor
from .computed import computed_labels
from .limits import check_size, check_whole, chosen_rate, distinct_labels, no_markers, with_gaps
from .take import Notes, Take, unit_named

BLOCK, C3D_KEY = 512, 0x50
LARGEST_WORD, LONGEST_LIST = 65_535, 255
LARGEST_SECTION, CHUNK = 1 << 21, 1 << 24  # bytes of parameters, and of frames at a time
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
    rate, events = chosen_rate(path, rates, options), _events(header, parameters, processor)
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
        notes=Notes(events, _timecode(parameters), tuple(filter(None, parameters.texts("SUBJECTS:NAMES")))),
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


def _events(header: bytes, parameters: Parameters, processor: Processor) -> tuple[tuple[float, str], ...]:
    """From their group, or else from the header."""
    times, names = parameters.numbers("EVENT:TIMES"), parameters.texts("EVENT:LABELS")
    contexts = [name * (name.lower() != "general") for name in parameters.texts("EVENT:CONTEXTS")] + [""] * len(names)
    events = [(60 * m + s, f"{c} {name}".strip()) for m, s, c, name in zip(times[::2], times[1::2], contexts, names)]
    events = events[: int(parameters.number("EVENT:USED"))]
    if not events and (count := int(processor.words(header[300:302])[0])) <= HEADER_EVENTS:
        names = [header[at : at + 4].strip(b" \0").decode(errors="backslashreplace") for at in range(396, 468, 4)]
        events = list(zip(processor.floats(header[304:376]).tolist(), names[:count]))
    return tuple(sorted((round(seconds, 5), name or "Event") for seconds, name in events if abs(seconds) < 1e6))


def _timecode(parameters: Parameters) -> dict[str, Any]:
    if len(parameters.numbers("TIMECODE:TIMECODES")) < 4 or not parameters.number("TIMECODE:USED"):
        return {}
    numbers = {
        name: [int(n) & LARGEST_WORD for n in parameters.numbers(f"TIMECODE:{name}")] for name in TIMECODE_NUMBERS
    }
    found = numbers | {"STANDARD": parameters.texts("TIMECODE:STANDARD")}
    return {name: values[:LONGEST_LIST] for name, values in found.items() if values}


def write_c3d(take: Take, path: Path) -> None:
    """A plain Intel float C3D, with gaps marked as gaps."""
    if long := [label for label in take.labels if len(label.encode()) > 120]:
        raise FleshoutError(f"{path} cannot hold a label as long as {long[0][:40]}…; shorten it.")
    # A residual of zero tells readers that a point was computed, and a negative one that it is unseen.
    measured = np.array([label not in take.computed for label in take.labels], np.float32)[:, None]
    with replacing(path) as draft, draft.open("w+b") as file:
        file.write(_opening(take, draft.with_name("opening.c3d")))
        for part in np.split(take.points, range(4096, len(take.points), 4096)):
            file.write(
                np.dstack([np.nan_to_num(part), np.where(np.isnan(part[..., :1]), -1, measured)])
                .astype("<f4")
                .tobytes()
            )
        file.write(bytes(-file.tell() % BLOCK))


def _opening(take: Take, scratch: Path) -> bytes:
    """Header and parameters. ezc3d makes them for one frame, and the counts are then put right."""
    import ezc3d  # the solver runs without it, as long as no C3D is written

    c3d, count = ezc3d.c3d(), len(take.points)
    point = c3d["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"], point["LABELS"]["value"] = (
        [take.rate],
        [take.units],
        [*take.labels],
    )
    c3d["data"]["points"] = np.ones((4, len(take.labels), 1))

    def add(name: str, values: Any, kind: int | None = None) -> None:
        group, _, own = name.partition(":")
        c3d.add_parameter(group, own, values)
        if kind == WORD:
            c3d["parameters"][group][own] |= {
                "type": WORD,
                "value": np.array(values, np.uint16).view(np.int16).astype(int),
            }

    for number, first in enumerate(range(0, len(take.computed), LONGEST_LIST)):
        add(f"POINT:MODELED_MARKERS{number + 1 if number else ''}", [*take.computed[first : first + LONGEST_LIST]])
    for name, frame in (("START", take.first_frame), ("END", take.last_frame)):
        add(f"TRIAL:ACTUAL_{name}_FIELD", [*divmod(frame, LARGEST_WORD + 1)][::-1], WORD)
    if count > LARGEST_WORD:
        add("POINT:LONG_FRAMES", [float(count)])
    if events := take.notes.events[:LONGEST_LIST]:
        add("EVENT:USED", [len(events)], WORD)
        add("EVENT:LABELS", [name[:30] for _, name in events])
        add("EVENT:TIMES", np.transpose([divmod(seconds, 60) for seconds, _ in events]))
    if subjects := take.notes.subjects[:LONGEST_LIST]:
        add("SUBJECTS:NAMES", [name[:30] for name in subjects])
    for name, values in take.notes.timecode.items():
        add(f"TIMECODE:{name}", values, TEXT if name == "STANDARD" else WORD)
    c3d.write(str(scratch))

    opening, stored = bytearray(scratch.read_bytes()), min(count, LARGEST_WORD)
    first = min(take.first_frame, LARGEST_WORD + 1 - stored)
    struct.pack_into("<2H", opening, 6, first, first + stored - 1)
    frames = re.search(rb"[\x06\xfa].FRAMES..\x02(\x00|\x01\x01)", opening, re.DOTALL)
    assert frames
    struct.pack_into("<H", opening, frames.end(), stored)
    return bytes(opening[: (struct.unpack_from("<H", opening, 16)[0] - 1) * BLOCK])
