"""The errors that users see."""

from collections.abc import Iterable

LONGEST_LIST = 12  # names in a message


class FleshoutError(Exception):
    """Bad input or a failed solve. The message is one plain sentence: the cause, and the way out."""


class WorkerError(FleshoutError):
    """The solver's process could not start or did not survive, through no fault of the input."""

    log = ""  # what the process wrote to standard error


def counted(count: int, thing: str, things: str = "") -> str:
    return f"{count} {thing if count == 1 else things or thing + 's'}"


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - LONGEST_LIST} more" if len(names) > LONGEST_LIST else ""
    return ", ".join(names[:LONGEST_LIST]) + more
