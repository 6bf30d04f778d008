"""The errors that users see, and the wording that their messages share."""

from collections.abc import Iterable

LONGEST_LIST = 12  # names in a message, so that it stays one readable sentence


class FleshoutError(Exception):
    """Bad input or a failed solve. The message is one plain sentence: the cause, and the way out."""


class WorkerError(FleshoutError):
    """The solver's process could not start or did not survive, through no fault of the input."""

    log = ""  # what the process wrote to standard error


def counted(count: int, thing: str, things: str = "") -> str:
    """Return a phrase such as "1 frame" or "3 frames". `things` is a plural that is not made with an s."""
    plural = things or f"{thing}s"
    return f"{count} {thing if count == 1 else plural}"


def listed(names: Iterable[str], longest: int = LONGEST_LIST) -> str:
    """Return the names with commas between them. A long list ends as in "and 5 more"."""
    names = list(names)
    shown = ", ".join(names[:longest])
    if len(names) > longest:
        return f"{shown} and {len(names) - longest} more"
    return shown


def listed_spans(spans: Iterable[tuple[int, int]], first_frame: int = 0, longest: int = LONGEST_LIST) -> str:
    """Return spans of frames as in "10 to 20, 35". Each is its first and its last frame, counted from `first_frame`."""
    numbered = ((first_frame + first, first_frame + last) for first, last in spans)
    return listed((f"{first} to {last}" if last > first else f"{first}" for first, last in numbered), longest)
