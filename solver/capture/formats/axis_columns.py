"""Find the points among a table's headings, such as LKNE_x, LKNE.X, X LKNE, LKNEx (mm), or X beneath LKNE."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..take import unit_named
from .text_lines import cell_at

AXIS_LETTER = re.compile("[xyzw]", re.I)  # W tells a quaternion from a point
LONGEST_HEADING = 200  # characters; a longer cell is a note
JOINERS = " _.:-/"  # between a name and its axis
BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]")
OTHER_UNIT = re.compile(r".*[/°].*|deg.*|rad.*|n[. ]?(m|mm)?|g|v|w|px|pixels?", re.I)  # those of no position
POSITION_WORD = re.compile(r"[ _.:-]+(pos|position|translation)$|^(pos|position)[ _.:-]+", re.I)


@dataclass(frozen=True)
class PointColumns:
    """Where a table has one point, or one pair of coordinates in a picture."""

    name: str  # empty if the headings are bare axes
    columns: tuple[int, ...]  # of X, Y and any Z
    unit: str = ""  # as the table spells it

    @property
    def is_position(self) -> bool:
        """Whether its unit leaves room for that. A prime after its name marks a derivative."""
        return not (self.name.endswith("'") or OTHER_UNIT.fullmatch(self.unit))


def axis_columns(headings: Sequence[str], axes: str = "xyz") -> list[PointColumns]:
    """Return each set of headings that differ in nothing but one letter, which runs through just these axes."""
    columns_by_rest: dict[tuple[str, str, int], dict[str, int]] = defaultdict(dict)
    repeats: Counter[tuple[str, str, str]] = Counter()
    spellings: dict[tuple[str, str, int], tuple[str, str]] = {}
    for column, heading in enumerate(headings):
        for letter in AXIS_LETTER.finditer(heading if len(heading) <= LONGEST_HEADING else ""):
            before, axis, after = heading[: letter.start()], letter[0].lower(), heading[letter.end() :]
            repeats[before.lower(), axis, after.lower()] += 1
            rest = (before.lower(), after.lower(), repeats[before.lower(), axis, after.lower()])
            columns_by_rest[rest][axis] = column
            spellings.setdefault(rest, (before, after))

    def is_whole(before: str, after: str) -> bool:
        """Where headings repeat, one that is missing would pair the later ones wrongly."""
        counts = {axis: repeats[before, axis, after] for axis in "xyzw" if repeats[before, axis, after]}
        return set(counts) == set(axes) and len(set(counts.values())) == 1

    return [
        _point(*spellings[rest], tuple(columns[axis] for axis in axes))
        for rest, columns in columns_by_rest.items()
        if is_whole(*rest[:2])
    ]


def named_from_above(points: Sequence[PointColumns], names: Sequence[str]) -> list[PointColumns]:
    """Return the points with the names that a row above has, each over any or all of its point's columns."""
    return [replace(point, name=_cell_of(point, names)) for point in points]


def with_units_from(points: Sequence[PointColumns], units: Sequence[str]) -> list[PointColumns]:
    """Return the points with the units that another row has in their columns."""
    return [replace(point, unit=_cell_of(point, units).strip("()[]") or point.unit) for point in points]


def is_unit(cell: str) -> bool:
    text = cell.strip("()[] ")
    return bool(OTHER_UNIT.fullmatch(text)) or (bool(unit_named(text)) and not text.lower().startswith("meta"))


def _cell_of(point: PointColumns, row: Sequence[str]) -> str:
    return next(filter(None, (cell_at(row, column) for column in sorted(point.columns))), "")


def _point(before: str, after: str, columns: tuple[int, ...]) -> PointColumns:
    """Return the point whose headings have these texts before and after their axis."""
    if before.endswith(("(", "[")) and after.startswith((")", "]")):
        before, after = before[:-1], after[1:]
    unit = ""
    if before and after.strip(JOINERS).lower() in ("mm", "cm", "m"):
        unit, after = after.strip(JOINERS), ""
    name = "_".join(filter(None, (before.rstrip(JOINERS), after.lstrip(JOINERS))))
    for bracketed in BRACKETED.finditer(name):
        if is_unit(bracketed[1]):
            unit = bracketed[1].strip()
            name = name.replace(bracketed[0], "").strip(JOINERS)
    return PointColumns(POSITION_WORD.sub("", name), columns, unit)
