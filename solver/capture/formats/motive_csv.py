"""The markers in the CSV that OptiTrack Motive exports.

Only the columns of type Marker are what the cameras saw. The others follow from Motive's own solve, and stand in only
for markers that were not exported. A rigid body's points share its name as their prefix, which makes them a prop.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...options import Options
from ..limits import NoMarkers, check_size, chosen_rate
from ..take import METRES_PER_UNIT, Take
from . import TakeFormat
from .frame_rows import check_rows, read_rows, take_of_rows
from .motive_header import (
    BONE_MARKER,
    MARKER,
    RIGID_BODY,
    RIGID_BODY_MARKER,
    UNLABELLED,
    MotiveAsset,
    MotiveHeader,
    motive_likeness,
    read_motive_header,
)
from .motive_poses import pose_groups, poses_in

# The points that stand for a rigid body without markers, in metres in its own frame. No two sides are equally long.
POSE_POINTS = {"Pivot": (0, 0, 0), "AlongX": (0.08, 0, 0), "AlongZ": (0, 0, 0.12)}


def read_motive(path: Path, options: Options | None = None) -> Take:
    """Read the labelled and the unlabelled markers, and points for each rigid body."""
    options = options or Options()
    header = read_motive_header(path)
    check_size(path, 0, len(header.of_type(MARKER)))
    markers, bare_bodies = _chosen_assets(header)
    if not markers and not bare_bodies:
        raise NoMarkers(f"{path} has no columns of markers; export it from Motive with its markers.")
    groups = [marker.position_columns for marker in markers] + pose_groups(bare_bodies)
    rows = read_rows(path, header.columns(groups))

    points = rows.values[:, : 3 * len(markers)].reshape(len(rows.values), len(markers), 3)
    labels = [_label(marker, header.of_type(RIGID_BODY)) for marker in markers]
    if bare_bodies:
        check_size(path, len(points), len(markers) + len(POSE_POINTS) * len(bare_bodies))
        posed = _pose_points(path, header, bare_bodies, rows.values[:, 3 * len(markers) :])
        points = np.concatenate([points, posed], axis=1)
        labels += [f"{body.name}:{name}" for body in bare_bodies for name in POSE_POINTS]
    check_rows(path, rows, points, options)
    return take_of_rows(path, rows, labels, points, chosen_rate(path, header.rates(rows), options), header.units)


def _chosen_assets(header: MotiveHeader) -> tuple[list[MotiveAsset], list[MotiveAsset]]:
    """Return the markers that are read, and the rigid bodies that only their poses show."""
    markers = header.of_type(MARKER)
    bodies = header.of_type(RIGID_BODY)
    if not header.is_local:  # or else an asset's expected markers are not known to be in the room's frame
        if not header.has_own_markers:
            markers += header.of_type(BONE_MARKER)
        labels = {_label(marker, bodies) for marker in markers}
        owners = {label.rpartition(":")[0] for label in labels}
        expected = header.of_type(RIGID_BODY_MARKER)
        markers += [marker for marker in expected if _is_missing(_label(marker, bodies), labels, owners)]
    owners = {_label(marker, bodies).rpartition(":")[0] for marker in markers}
    return markers, [body for body in bodies if body.name not in owners and body.has_pose]


def _is_missing(label: str, labels: set[str], owners: set[str]) -> bool:
    """Say whether neither that marker nor any other of its rigid body was exported as it was seen."""
    owner = label.rpartition(":")[0]
    return label not in labels and not (owner and owner in owners)


def _label(marker: MotiveAsset, bodies: Sequence[MotiveAsset]) -> str:
    """Return the marker's name as Motive now spells it. Early versions have Unlabeled:12 and Box_1."""
    if unlabelled := UNLABELLED.match(marker.name):
        return f"Unlabeled {marker.name[unlabelled.end() :]}".strip()
    numbered = re.fullmatch(r"([^:]*)[_-](\d+)", marker.name)
    if numbered and any(body.name == numbered[1] for body in bodies):
        return f"{numbered[1]}:Marker{numbered[2]}"
    return marker.name


def _pose_points(path: Path, header: MotiveHeader, bodies: Sequence[MotiveAsset], values: Array) -> Array:
    """Return the (F, 3 B, 3) POSE_POINTS of B rigid bodies, in the file's units."""
    rotations, positions = poses_in(path, header, bodies, values)
    offsets = np.array(list(POSE_POINTS.values()), np.float32) / METRES_PER_UNIT[header.units or "m"]
    points = offsets @ rotations.swapaxes(2, 3) + positions[:, :, None]
    return points.reshape(len(values), -1, 3)


def _holds_clip(path: Path) -> bool:
    return read_motive_header(path).is_clip


FORMAT = TakeFormat("Motive CSV", ".csv", read_motive, likeness=motive_likeness, holds_clip=_holds_clip)
