"""Sum up the warnings about many actions, which mostly say the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..solver.runtime.log import LOG

MOST_NAMED = 4  # actions in a line, before "and 40 more"
NUMBER = re.compile(r"\d+(\.\d+)?")
DETAILS = re.compile(r", most on frame .*")  # a retarget's worst miss, whose words differ from action to action
# What the first retarget does to a character holds for all of its actions.
DONE_ONCE = re.compile(r"got bones named|came with the flesh")


def summed_up(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Return one line for each kind of warning, from those about each action by its name. The log gets them all."""
    if len(warnings) == 1:
        return [line for lines in warnings.values() for line in lines]
    lines_by_kind: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for name, lines in warnings.items():
        counts: Counter[str] = Counter()  # an action may have several of a kind, as for Hero1 and Hero2
        for line in dict.fromkeys(lines):
            LOG.debug("%s: %s", name, line)
            kind = _kind(line, name)
            counts[kind] += 1
            lines_by_kind[kind, counts[kind]][name] = line
    return [_summary(lines, len(warnings)) for lines in lines_by_kind.values()]


def _kind(line: str, name: str) -> str:
    """Return the warning without the action's name, its numbers and its plurals."""
    return re.sub(r"s\b", "", NUMBER.sub("", DETAILS.sub("", _without_name(line, name))))


def _without_name(line: str, name: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", line)


def _summary(lines: Mapping[str, str], action_count: int) -> str:
    """Return the first of one kind's lines, by the actions' names, and say which others have the like."""
    (first, line), *others = lines.items()
    is_about_all = len(lines) == action_count and len(set(lines.values())) == 1
    if is_about_all or (DONE_ONCE.search(line) and not others):
        return line
    example = f"{first}: {line}" if _without_name(line, first) == line else line
    if not others:
        return example
    names = ", ".join(name for name, _ in others[:MOST_NAMED])
    more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED else ""
    return f"{example} Likewise {names}{more}."
