"""The header of the CSV that OptiTrack Motive exports, in its versions from 1.2 on.

Its first row has pairs of a setting and its value. The next rows say of each column: the type of its asset, the asset's
name, its identifier, its parent (from 1.25 on), whether it holds a rotation or a position, and its axis.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ...errors import FleshoutError
from ..limits import NoMarkers
from ..recognition import FEWEST_MARKERS
from ..take import unit_named
from . import Likeness
from .frame_rows import FrameRows, TableColumns
from .frame_times import timed_rate
from .text_lines import (
    BETWEEN_CELLS,
    ROW_START,
    cell_at,
    cells_of,
    head_of,
    number_or_nan,
    separator_in,
    stated_count,
    word_key,
)

MARKER = "marker"  # a point that the cameras saw
RIGID_BODY = "rigidbody"
BONE = "bone"
# Where an asset's solved pose expects its markers. Motive calls them constraints too.
RIGID_BODY_MARKER = "rigidbodymarker"
BONE_MARKER = "bonemarker"
TYPES = {MARKER, RIGID_BODY, BONE, RIGID_BODY_MARKER, BONE_MARKER}

SETTINGS_ROW = re.compile(rf"{ROW_START}format version{BETWEEN_CELLS}.*(take name|frame rate)", re.I)
TYPE_ROW = re.compile(rf"{ROW_START}(type{ROW_START})?(?P<type>marker|bone|rigid body){BETWEEN_CELLS}(?P=type)\b", re.I)
AXIS_ROW = re.compile(rf"{ROW_START}frame{BETWEEN_CELLS}time", re.I)
ROW_FOR_EACH_OBJECT = re.compile(rf"{ROW_START}info{BETWEEN_CELLS}framecount", re.I)  # version 1.1 and before
LEG = re.compile("thigh|leg", re.I)  # a trained marker set has bones too
UNLABELLED = re.compile(r"unlabell?ed\W*", re.I)


@dataclass
class MotiveAsset:
    """A marker, a rigid body or a bone, with its columns by their axes in lower case."""

    type: str
    name: str
    parent: str
    position: dict[str, int] = field(default_factory=dict)
    rotation: dict[str, int] = field(default_factory=dict)

    @property
    def position_columns(self) -> list[int]:
        return [self.position[axis] for axis in "xyz"]

    @property
    def rotation_columns(self) -> list[int]:
        """Those of a quaternion's W, X, Y and Z, or of the angles about X, Y and Z."""
        return [self.rotation[axis] for axis in "wxyz" if axis in self.rotation]

    @property
    def has_pose(self) -> bool:
        return set("xyz") <= set(self.rotation)

    @property
    def owner(self) -> str:
        """The name of its skeleton or rigid body, as in Ann:LASI, or Ann_LASI in early versions."""
        return self.name.rpartition(":" if ":" in self.name else "_")[0]


@dataclass(frozen=True, eq=False)
class MotiveHeader:
    settings: dict[str, str]  # by their names' `word_key`
    assets: list[MotiveAsset]  # those that have a position
    separator: str
    last_line: int
    width: int

    def of_type(self, asset_type: str) -> list[MotiveAsset]:
        return [asset for asset in self.assets if asset.type == asset_type]

    @property
    def units(self) -> str:
        return unit_named(self.settings.get("lengthunits", ""))

    @property
    def is_local(self) -> bool:
        """Whether each bone's pose is given in its parent's frame."""
        return self.settings.get("coordinatespace", "").lower() == "local"

    @property
    def has_own_markers(self) -> bool:
        """Whether it has observed markers of its skeletons, or enough others with labels and on no rigid body."""
        bodies = {body.name for body in self.of_type(RIGID_BODY)}
        labelled = (marker for marker in self.of_type(MARKER) if not UNLABELLED.match(marker.name))
        markers = [marker for marker in labelled if marker.owner not in bodies]
        skeletons = {asset.owner for asset in self.assets if asset.type in (BONE, BONE_MARKER)}
        return len(markers) >= FEWEST_MARKERS or any(marker.owner in skeletons for marker in markers)

    @property
    def is_clip(self) -> bool:
        """Whether it has a person's skeleton, and not the markers that this was solved from."""
        has_person = any(bone.has_pose and LEG.search(bone.name) for bone in self.of_type(BONE))
        return has_person and not self.has_own_markers

    @property
    def promised_frames(self) -> int:
        return stated_count(self.settings.get("totalexportedframes", ""))

    def columns(self, groups: Sequence[Sequence[int]]) -> TableColumns:
        """Return the table in which these groups of columns are read."""
        is_resampled = self.settings.get("exportframerate") != self.settings.get("captureframerate")
        return TableColumns(
            self.separator,
            self.last_line,
            self.width,
            groups,
            frame=0,
            time=1,
            promised_frames=self.promised_frames,
            miscount=int(is_resampled),
        )

    def rates(self, rows: FrameRows) -> list[float]:
        """Return the rates that the settings and the times give, the more reliable first."""
        exported = number_or_nan(self.settings.get("exportframerate", ""))
        timed = timed_rate(rows.frames, rows.times, [exported / rows.step, exported])
        captured = number_or_nan(self.settings.get("captureframerate", ""))
        # Where the rows skip numbers, only the times tell whether those count captured frames or exported ones.
        return [exported, timed, captured] if rows.step == 1 else [timed, exported / rows.step]


def motive_likeness(lines: Sequence[str]) -> Likeness:
    has_signature = any(
        pattern.match(line) for line in lines for pattern in (SETTINGS_ROW, TYPE_ROW, ROW_FOR_EACH_OBJECT)
    )
    return Likeness.SIGNATURE if has_signature else Likeness.NONE


def read_motive_header(path: Path) -> MotiveHeader:
    head = head_of(path)
    lines = list(head.values())
    if any(map(ROW_FOR_EACH_OBJECT.match, lines)):
        cause = "is in the layout of Arena, Tracking Tools and the first Motive, which has no column for each marker"
        raise NoMarkers(f"{path} {cause}; export the take as C3D, or as CSV from a later Motive.")
    separator = separator_in(lines, AXIS_ROW)
    if separator == " ":
        raise FleshoutError(f"{path} has only spaces between its cells; save it with commas or tabs.")
    if separator is None:
        raise _lacks_rows(path)
    index = next(index for index, line in enumerate(lines) if AXIS_ROW.match(line))
    rows = [cells_of(line, separator) for line in lines[: index + 1]]
    settings = next((row for row, line in zip(rows, lines) if SETTINGS_ROW.match(line)), [])
    headings = _headings(path, [row for row in rows[:-1] if row is not settings])
    assets = [asset for asset in _assets(headings, rows[-1]) if asset.position]
    if partial := [asset.name for asset in assets if not set("xyz") <= set(asset.position)]:
        raise FleshoutError(f"{path} lacks an X, Y or Z of {partial[0]}; mend its header, or export it again.")
    width = max(len(rows[-1]), *map(len, headings.values()))
    # A note that has the separator in it shifts the pairs, so each cell is tried as a name.
    entries = {word_key(name): value for name, value in pairwise(settings)}
    return MotiveHeader(entries, assets, separator, list(head)[index], width)


def _headings(path: Path, rows: Sequence[list[str]]) -> dict[str, list[str]]:
    """Return the rows type, name, measure and any parent. Before version 1.23 they do not say which they are."""
    headings: dict[str, list[str]] = {}
    unnamed = []
    for row in rows:
        title = word_key(cell_at(row, 0) + cell_at(row, 1))
        keys = {word_key(cell) for cell in row[2:]} - {""}
        if title in ("type", "name", "id", "parent"):
            headings[title] = row
        elif "type" not in headings and keys & TYPES:
            headings["type"] = row
        elif "position" in keys:
            headings["measure"] = row
        elif "type" in headings:
            unnamed.append(row)
    if unnamed:
        headings.setdefault("name", unnamed[0])
    if not {"type", "name", "measure"} <= set(headings):
        raise _lacks_rows(path)
    return headings


def _lacks_rows(path: Path) -> FleshoutError:
    return FleshoutError(f"{path} lacks the rows that name Motive's columns; export it again with its header.")


def _assets(headings: dict[str, list[str]], axes: Sequence[str]) -> Iterator[MotiveAsset]:
    """Yield the assets. Each is whole once the next has come. Columns such as errors and sizes have no axis."""
    asset = MotiveAsset("", "", "")
    for column, axis in enumerate(map(str.lower, axes)):
        measure = word_key(cell_at(headings["measure"], column))
        if axis not in ("x", "y", "z", "w") or measure not in ("position", "rotation"):
            continue
        asset_type = word_key(cell_at(headings["type"], column)).replace("constraint", "marker")
        name = cell_at(headings["name"], column)
        if (asset_type, name or asset.name) != (asset.type, asset.name) or axis in getattr(asset, measure):
            yield asset
            asset = MotiveAsset(asset_type, name, cell_at(headings.get("parent", []), column))
        getattr(asset, measure)[axis] = column
    yield asset
