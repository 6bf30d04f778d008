"""Which takes of a batch are of one performer."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any
from zlib import crc32

from .folder import Item
from .records import PERFORMERS

MOST_TAKES = 8  # to calibrate on; more would see more poses, and take longer


@dataclass(frozen=True)
class _Appearance:
    """A performer in one take."""

    item: Item
    prefix: str  # of their labels; empty if they are alone in the take
    layout: str
    marker_count: int


@dataclass(frozen=True)
class Group:
    """The takes that share a performer."""

    file: Path  # the performer's
    appearances: list[_Appearance]
    left_out: dict[Item, str] = field(default_factory=dict)  # the takes that may not shape them, with their verdicts

    @property
    def subjects(self) -> dict[Item, str]:
        """Their prefix in each take, which is empty in a take of one."""
        return {each.item: each.prefix for each in self.appearances}

    @property
    def is_shared(self) -> bool:
        """Whether several takes are still there to share a performer."""
        return len(self.appearances) - len(self.left_out) > 1

    @property
    def calibrating(self) -> list[Item]:
        """The take with most markers, and others with its layout and prefix.

        Those are drawn by a hash of their names, so that no take bears on which others are drawn, unless it is itself.
        """
        sound = [each for each in self.appearances if each.item not in self.left_out]
        fullest = max(sound, key=lambda each: each.marker_count)
        alike = [
            each.item
            for each in sound
            if each.layout == fullest.layout and each.prefix in ("", fullest.prefix) and each.item != fullest.item
        ]
        drawn = sorted(alike, key=lambda item: crc32(os.fsencode(item.name)))[: MOST_TAKES - 1]
        return [fullest.item, *(item for item in alike if item in drawn)]

    def without(self, takes: Mapping[Item, str]) -> "Group":
        return replace(self, left_out={**self.left_out, **takes})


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
            groups.append(Group(file, appearances))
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
