"""Which takes of a batch are of one performer."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from .folder import PERFORMERS, Item

MOST_TAKES = 8  # to calibrate on


@dataclass(frozen=True)
class Group:
    file: Path  # the performer's
    subjects: dict[Item, str]  # their prefix in each take, which is empty in a take of one
    calibrating: list[Item]


def find_groups(surveys: Mapping[Item, dict[str, Any]], by: str, subject: str | None) -> list[Group]:
    """Of two takes or more, `by` subject or folder. `surveys` has what jobs.subjects says of each take."""
    members: dict[tuple[str, str], list[tuple[Item, str, str, str, int]]] = defaultdict(list)
    for item, survey in surveys.items():
        several = len(survey["performers"]) > 1
        for prefix, name, layout, markers in survey["performers"]:
            name = name if several or by == "subject" else "performer"
            if name and by != "take" and not (several and subject and prefix.casefold() != subject.casefold()):
                key = str(PurePosixPath(item.name).parent), name.casefold()
                members[key].append((item, prefix * several, name, layout, markers))
    groups, taken = [], set[Path]()
    for (folder, name), rows in sorted(members.items()):
        fullest, prefix, _, layout, _ = max(rows, key=lambda row: row[4])
        file = fullest.out / PERFORMERS / folder / (re.sub(r"[^\w-]", "_", name) + ".json")
        while file in taken:
            file = file.with_stem(f"{file.stem}_")
        taken.add(file)
        alike = [row[0] for row in rows if row[3] == layout and row[1] in ("", prefix) and row[0] != fullest]
        spread = np.unique(np.linspace(0, len(alike) - 1, MOST_TAKES - 1).astype(int)) if alike else []
        if len(rows) > 1:
            groups.append(Group(file, {row[0]: row[1] for row in rows}, [fullest, *(alike[n] for n in spread)]))
    return groups
