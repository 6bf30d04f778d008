"""Sum up the warnings about many actions, which mostly say the same."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..solver.runtime.log import LOG

MOST_NAMED = 4  # actions in a line, before "and 40 more"
NUMBER = re.compile(r"\d+(\.\d+)?")
DETAILS = re.compile(r", most on frame .*")  # a retarget's worst miss, whose words differ from action to action


def summed_up(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Return one line for each kind of warning, from those about each action by its name. The log gets them all."""
    if len(warnings) == 1:
        return [line for lines in warnings.values() for line in lines]
    lines_by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    for name, lines in warnings.items():
        for line in lines:
            LOG.debug("%s: %s", name, line)
            lines_by_kind[_kind(line, name)].setdefault(name, line)
    return [_summary(lines, len(warnings)) for lines in lines_by_kind.values()]


def _kind(line: str, name: str) -> str:
    """Return the warning without the action's name, its numbers and its plurals."""
    without_name = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", line)
    return re.sub(r"s\b", "", NUMBER.sub("", DETAILS.sub("", without_name)))


def _summary(lines: Mapping[str, str], action_count: int) -> str:
    """Return the first of one kind's lines, by the actions' names, and say which others have the like."""
    (first, line), *others = lines.items()
    if len(lines) == action_count and len(set(lines.values())) == 1:
        return line
    example = line if first in line else f"{first}: {line}"
    if not others:
        return example
    names = ", ".join(name for name, _ in others[:MOST_NAMED])
    more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED else ""
    return f"{example} Likewise {names}{more}."
