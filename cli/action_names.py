"""What the actions that clips give are called, in a scene and in an export."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..solver.data.motion import Motion
from ..solver.reports.report import CLIP
from ..solver.solution import report_of

# What programs call an action that nobody named: Mixamo, Maya and MotionBuilder, Unreal, glTF's importer and Blender.
UNNAMED = re.compile(
    r"(|mixamo\.com|take[ _]?0*1|unreal take|anim(ation)?_?0?|scene|(.*armature|.*rig)?action)(\.\d+)?", re.I
)

Solved = TypeVar("Solved", bound=Motion)


def are_clips(takes: Sequence[Sequence[Motion]]) -> bool:
    """Say whether all of the takes were solved from clips."""
    return all(report_of(motions[0]).get("layout") == CLIP for motions in takes)


def says_nothing(name: str) -> bool:
    """Say whether nobody chose an action's name. Blender's FBX importer wraps it, as in Armature|mixamo.com|Layer0."""
    return any(map(UNNAMED.fullmatch, name.strip("|").split("|")))


def by_action_name(motions: Sequence[Solved]) -> dict[str, Solved]:
    """Return the solves of clips under distinct names, in their order.

    An action keeps its name. A file's only action goes by the file's instead, if its own says nothing or is not unique.
    """
    own_names = [report_of(motion)["action"] for motion in motions]
    counts = Counter(own_names)
    wanted = []
    for motion, own_name in zip(motions, own_names):
        is_alone_in_file = motion.name != own_name
        goes_by_file = is_alone_in_file and (says_nothing(own_name) or counts[own_name] > 1)
        wanted.append(motion.name if goes_by_file else own_name)
    return dict(zip(distinct(wanted), motions))


def distinct(names: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """Return the names, with a number after each whose key came before: Idle, Idle 2."""
    given = set(map(key, names))
    found: dict[str, str] = {}  # by key
    for name in names:
        numbered = name
        number = 1
        while key(numbered) in found or (number > 1 and key(numbered) in given):
            number += 1
            numbered = f"{name} {number}"
        found[key(numbered)] = numbered
    return list(found.values())
