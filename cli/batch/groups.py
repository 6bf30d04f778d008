"""Which takes of a batch are of one performer."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from .folder import Item
from .records import PERFORMERS

MOST_TAKES = 8  # to calibrate on; more would see more poses, and take longer


@dataclass(frozen=True)
class Group:
    """The takes that share a performer."""

    file: Path  # the performer's
    subjects: dict[Item, str]  # their prefix in each take, which is empty in a take of one
    calibrating: list[Item]


@dataclass(frozen=True)
class _Appearance:
    """A performer in one take."""

    item: Item
    prefix: str  # of their labels; empty if they are alone in the take
    layout: str
    marker_count: int


def find_groups(surveys: Mapping[Item, dict[str, Any]], by: str, subject: str | None) -> list[Group]:
    """Return the groups of two takes or more, `by` subject, folder or take.

    `surveys` has what the job `subjects` says of each take. `subject` is the only one to solve, if any is named.
    """
    if by == "take":
        return []
    groups = []
    taken: set[Path] = set()
    for (folder, name), appearances in sorted(_appearances(surveys, by, subject).items()):
        file_name = re.sub(r"[^\w-]", "_", name) + ".json"
        file = appearances[0].item.out / PERFORMERS / folder / file_name
        while file in taken:
            file = file.with_stem(f"{file.stem}_")
        taken.add(file)
        if len(appearances) > 1:
            subjects = {each.item: each.prefix for each in appearances}
            groups.append(Group(file, subjects, _calibrating_takes(appearances)))
    return groups


def _appearances(
    surveys: Mapping[Item, dict[str, Any]], by: str, subject: str | None
) -> dict[tuple[str, str], list[_Appearance]]:
    """Return each performer's appearances, by their folder and their name in lower case."""
    found = defaultdict(list)
    for item, survey in surveys.items():
        folder = str(PurePosixPath(item.name).parent)
        is_alone = len(survey["performers"]) == 1
        for prefix, name, layout, marker_count in survey["performers"]:
            if is_alone:
                prefix = ""
                name = name if by == "subject" else "performer"
            elif subject and prefix.casefold() != subject.casefold():
                continue
            if name:
                found[folder, name.casefold()].append(_Appearance(item, prefix, layout, marker_count))
    return found


def _calibrating_takes(appearances: list[_Appearance]) -> list[Item]:
    """Return the take with most markers, and others with its layout and prefix, picked evenly from first to last."""
    fullest = max(appearances, key=lambda each: each.marker_count)
    alike = [
        each.item
        for each in appearances
        if each.layout == fullest.layout and each.prefix in ("", fullest.prefix) and each.item != fullest.item
    ]
    if not alike:
        return [fullest.item]
    picks = np.unique(np.linspace(0, len(alike) - 1, MOST_TAKES - 1).astype(int))
    return [fullest.item, *(alike[pick] for pick in picks)]
