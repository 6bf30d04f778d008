"""C3D files, through ezc3d."""

from collections import Counter
from pathlib import Path
from typing import Any

import ezc3d
import numpy as np

from ..errors import FleshoutError
from ..files import replacing
from .computed import computed_labels
from .take import METRES_PER_UNIT, Take

C3D_KEY = b"\x50"  # the second byte of every C3D file
MAX_FRAMES = 65_535  # the header counts frames in 16 bits, and ezc3d stops there
COMPUTED_GROUPS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS", "MODELED_MARKERS")


def read_c3d(path: Path) -> Take:
    """Every point of the file, in its own axes and with the units that it declares."""
    try:
        with path.open("rb") as file:
            header = file.read(512)
    except OSError as error:
        raise FleshoutError(f"{path} cannot be read ({error.strerror}); check the path.") from error
    if len(header) < 512 or header[1:2] != C3D_KEY:
        raise FleshoutError(f"{path} is not a C3D file; export the take as C3D from the capture software.")
    try:
        c3d = ezc3d.c3d(str(path), ignore_bad_formatting=True)
    except (OSError, RuntimeError, ValueError, IndexError) as error:
        raise FleshoutError(f"{path} is a kind of C3D that cannot be read ({error}); export it again.") from error

    point = c3d["parameters"]["POINT"]
    points = np.ascontiguousarray(c3d["data"]["points"][:3].T, np.float32)
    points[(points == 0).all(axis=-1) | ~np.isfinite(points).all(axis=-1)] = np.nan
    rate = float(c3d["header"]["points"]["frame_rate"])
    if not np.isfinite(points).any():
        raise FleshoutError(f"{path} holds no marker positions; export the take with its reconstructed markers.")
    if not 0 < rate < np.inf:
        raise FleshoutError(f"{path} has no frame rate; export it again from the capture software.")
    labels = _distinct_labels(_strings(point, "LABELS"), _strings(point, "DESCRIPTIONS"), points.shape[1])
    declared = {name for group in COMPUTED_GROUPS for name in _strings(point, group)}
    measured = (c3d["data"]["meta_points"]["residuals"][0] > 0).any(axis=1)
    units = "".join(_strings(point, "UNITS")[:1]).lower()
    return Take(
        name=path.name,
        labels=labels,
        points=points,
        rate=rate,
        units=units if units in METRES_PER_UNIT else "",
        first_frame=int(c3d["header"]["points"]["first_frame"]) + 1,
        computed=computed_labels(labels, declared, measured),
    )


def write_c3d(take: Take, path: Path) -> None:
    """A plain Intel float C3D, with gaps marked as gaps."""
    if len(take.points) > MAX_FRAMES:
        raise FleshoutError(f"{path} would pass C3D's limit of {MAX_FRAMES} frames; write a shorter range.")
    c3d = ezc3d.c3d()
    point = c3d["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"] = [take.rate], [take.units]
    point["LABELS"]["value"] = list(take.labels)
    if take.computed:
        c3d.add_parameter("POINT", "MODELED_MARKERS", list(take.computed[:255]))
    c3d["header"]["points"]["first_frame"] = min(take.first_frame - 1, MAX_FRAMES - len(take.points))
    c3d["data"]["points"] = np.concatenate([take.points.T, np.ones((1, *take.seen.T.shape))])
    # A residual of zero tells readers that a point was computed, and a negative one that it is unseen.
    measured = np.array([label not in take.computed for label in take.labels], float)
    c3d["data"]["meta_points"]["residuals"] = np.where(take.seen, measured, -1.0).T[None]
    with replacing(path) as draft:
        c3d.write(str(draft))


def _strings(group: Any, name: str) -> list[str]:
    """A text parameter with its continuations: one holds only 255 entries."""
    names = [name, *(f"{name}{number}" for number in range(2, 258))]
    return [str(text).strip() for key in names if key in group for text in group[key]["value"]]


def _distinct_labels(labels: list[str], descriptions: list[str], count: int) -> tuple[str, ...]:
    labels, descriptions = labels[:count], descriptions[:count]
    # Motion Analysis software cuts labels to four letters, and keeps the whole names as descriptions.
    cut = len(set(labels)) < len(labels) and max(map(len, labels)) <= 4
    if cut and len(set(descriptions)) == count and all(d[:1].upper() == n[:1] for d, n in zip(descriptions, labels)):
        labels = descriptions
    uses: Counter[str] = Counter()
    distinct = []
    for index in range(count):
        label = labels[index] if index < len(labels) and labels[index] else f"*{index}"
        uses[label] += 1
        distinct.append(label if uses[label] == 1 else f"{label} ({uses[label]})")
    return tuple(distinct)
