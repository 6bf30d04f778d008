"""Write a take as a TRC file that OpenSim reads."""

import csv
from pathlib import Path
from typing import Any

from ...errors import counted
from ...storage.drafts import replacing
from ..limits import analog_warnings
from ..take import Take

NUMBER_FORMAT = "%.7g"  # about the digits that a float32 holds


def write_trc(take: Take, path: Path) -> list[str]:
    """Write the markers, and return warnings of what the file does not hold.

    A gap is NaN, because OpenSim refuses a row that ends in empty cells. Computed points are left out, because nothing
    could tell them from markers again.
    """
    marker_labels = tuple(label for label in take.labels if label not in take.computed)
    written = take.select(marker_labels or take.labels)
    row_format = "\t".join([NUMBER_FORMAT] * (3 * len(written.labels)))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(_header_rows(written, path.name))
        for frame, points in enumerate(written.points, written.first_frame):
            seconds = (frame - 1) / written.rate
            coordinates = (row_format % tuple(points.ravel().tolist())).replace("nan", "NaN")
            file.write(f"{frame}\t{seconds:.6f}\t{coordinates}\n")
    return _warnings(take, len(take.labels) - len(written.labels), path.name)


def _header_rows(take: Take, file_name: str) -> list[list[Any]]:
    rate = NUMBER_FORMAT % take.rate
    entries = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": len(take.points),
        "NumMarkers": len(take.labels),
        "Units": take.units,
        "OrigDataRate": rate,
        "OrigDataStartFrame": take.first_frame,
        "OrigNumFrames": len(take.points),
    }
    label_row = ["Frame#", "Time"]
    axis_row = ["", ""]
    for number, label in enumerate(take.labels, 1):
        label_row += [label, "", ""]
        axis_row += [f"X{number}", f"Y{number}", f"Z{number}"]
    return [["PathFileType", 4, "(X/Y/Z)", file_name], list(entries), list(entries.values()), label_row, axis_row, []]


def _warnings(take: Take, computed_count: int, file_name: str) -> list[str]:
    lost = []
    if computed_count:
        lost.append(counted(computed_count, "computed point"))
    if take.notes.events:
        lost.append(counted(len(take.notes.events), "event"))
    if take.notes.timecode:
        lost.append("the timecode")
    warnings = []
    if lost:
        warnings.append(f"{file_name} leaves out {' and '.join(lost)}, for which TRC has no place; a .c3d has.")
    return warnings + analog_warnings(take, file_name)
