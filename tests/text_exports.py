"""Takes as the rows that Motive, QTM, Nexus and people's scripts write."""

import csv
import io

import numpy as np
from scipy.spatial.transform import Rotation

UNIT_NAMES = {"mm": "Millimeters", "m": "Meters", "in": "Inches"}


def as_text(rows, separator=",", line_end="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(rows)
    return text.getvalue()


def saved(rows, path, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_text(rows, separator).encode())
    return path


def cells(values, gap=""):
    return [f"{value:.6f}" if np.isfinite(value) else gap for value in np.ravel(values)]


def numbered(take):
    """Each frame's number, time and points."""
    frames = enumerate(take.points, take.first_frame)
    return [(frame, f"{(frame - 1) / take.rate:.5f}", points) for frame, points in frames]


def marker_asset(name, points, kind="Marker"):
    return kind, name, "", [("Position", "XYZ", points)]


def posed_asset(kind, name, rotations, positions, parent="", order="Quaternion"):
    """A rigid body or a bone. It is lost where its position is NaN."""
    turns = Rotation.from_matrix(rotations)
    if order == "Quaternion":
        values = turns.as_quat()
    else:
        values = turns.as_euler(order, degrees=True)[:, [order.index(axis) for axis in "XYZ"]]
    values[np.isnan(positions[:, 0])] = np.nan
    measures = [("Rotation", "XYZW"[: values.shape[1]], values), ("Position", "XYZ", positions)]
    return kind, name, parent, [*measures, ("Mean Marker Error", [""], np.full((len(values), 1), 0.1))]


def motive_rows(assets, rate, units="mm", first=0, version="1.25", order="Quaternion", space="Global"):
    columns = [
        (kind, name, f"9E20{number}", parent, measure, axis)
        for number, (kind, name, parent, measures) in enumerate(assets)
        for measure, axes, _ in measures
        for axis in axes
    ]
    values = np.hstack([values for *_, measures in assets for *_, values in measures])
    settings = {
        "Format Version": version,
        "Take Name": "Take 1",
        "Take Notes": "",
        "Capture Frame Rate": f"{rate:f}",
        "Export Frame Rate": f"{rate:f}",
        "Total Exported Frames": len(values),
        "Rotation Type": order,
        "Length Units": UNIT_NAMES[units],
        "Coordinate Space": space,
    }
    titles = ("Type", "Name", "ID", "Parent", "") if version >= "1.23" else ("",) * 5
    headings = [["", title, *row] for title, row in zip(titles, zip(*columns))]
    if version < "1.25":
        del headings[3]
    axes = ["Frame", "Time (Seconds)", *(column[-1] for column in columns)]
    frames = [[frame, f"{frame / rate:.6f}", *cells(row)] for frame, row in enumerate(values, first)]
    return [[cell for pair in settings.items() for cell in pair], [], *headings, axes, *frames]


def markers_of(take):
    return [marker_asset(label, points) for label, points in zip(take.labels, take.points.swapaxes(0, 1))]


def motive(take, version="1.25"):
    """With a rigid body's and a bone's solved values before the markers, as Motive orders them."""
    count = len(take.points)
    bone = posed_asset("Bone", "Ann:LThigh", np.tile(np.eye(3), (count, 1, 1)), np.ones((count, 3)))
    expected = marker_asset(take.labels[0], np.ones((count, 3)), "Bone Marker")
    return motive_rows([bone, expected, *markers_of(take)], take.rate, take.units, take.first_frame, version)


def qtm(take, headings=True, leading=("Frame", "Time"), types=False, gap="0.000"):
    header = [
        ["NO_OF_FRAMES", len(take.points)],
        ["NO_OF_MARKERS", len(take.labels)],
        ["FREQUENCY", f"{take.rate:g}"],
        ["TIME_STAMP", "2024-04-15, 10:39:38.777", "406646.66137317"],
        ["DATA_INCLUDED", "3D"],
        *(["EVENT", name, round(1 + seconds * take.rate), f"{seconds:.5f}"] for seconds, name in take.notes.events),
        ["MARKER_NAMES", *take.labels],
        ["TRAJECTORY_TYPES", *["Measured"] * len(take.labels)],
    ]
    axes = ["X", "Y", "Z", "Type"][: 3 + types]
    if headings:
        header.append([*leading, *(f"{label} {axis}" for label in take.labels for axis in axes), ""])
    frames = []
    for frame, time, points in numbered(take):
        markers = [[*cells(point, gap), "Measured" if np.isfinite(point[0]) else "-"] for point in points]
        frames.append(
            [frame, time, "10:39:38:01"][: len(leading)] + [cell for each in markers for cell in each[: len(axes)]]
        )
    return header + frames


def nexus(take):
    """With forces before the trajectories, and angles after."""
    events = [["Ann", "General", name, f"{seconds:.3f}", "It lands"] for seconds, name in take.notes.events]
    count = len(take.labels)
    return [
        *(["Events"], [f"{take.rate:g}"], ["Subject", "Context", "Name", "Time (s)", "Description"], *events, []),
        *(["Devices"], [1000], ["", "", "Plate - Force"], ["Frame", "Sub Frame", "Fx", "Fy", "Fz"]),
        ["", "", "N", "N", "N"],
        *([1 + sample // 10, sample % 10, "0.5", "1.5", "-700.5"] for sample in range(70)),
        *([], ["Trajectories"], [f"{take.rate:g}"]),
        ["", "", *(cell for label in take.labels for cell in (label, "", "")), ""],
        ["Frame", "Sub Frame", *"XYZ" * count],
        ["", "", *[take.units] * 3 * count],
        *([frame, 0, *cells(points)] for frame, _, points in numbered(take)),
        *([], ["Model Outputs"], [f"{take.rate:g}"], ["", "", "Ann:LKneeAngles"], ["Frame", "Sub Frame", *"XYZ"]),
        *(["", "", "deg", "deg", "deg"], [1, 0, "10.5", "2.5", "3.5"]),
    ]


def plain(take, heading="{name}_{axis}", leading=("frame", "time")):
    headings = [heading.format(name=label, axis=axis, AXIS=axis.upper()) for label in take.labels for axis in "xyz"]
    frames = [({"frame": frame, "time": time}, points) for frame, time, points in numbered(take)]
    return [[*leading, *headings], *([*map(starts.get, leading), *cells(points)] for starts, points in frames)]


EXPORTS = {"motive": motive, "qtm": qtm, "bare qtm": lambda take: qtm(take, False), "nexus": nexus, "plain": plain}
