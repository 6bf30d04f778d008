"""Read what a C3D file says beside its points: events, the timecode and the subjects' names."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from ..take import EventDetails, Notes
from .c3d_header import C3dHeader
from .c3d_parameters import LARGEST_WORD, LONGEST_LIST, Parameters

LATEST_EVENT = 1e6  # seconds; a time beyond it is damage
EVENT_DECIMALS = 5  # of a second; the digits after these are the rounding of a 32-bit float
TIMECODE_NUMBERS = ("USED", "TIMECODES", "OFFSETS", "DROP_FRAMES", "FIELD_NUMBERS", "SUBFRAMESPERFRAME")
TIMECODE_FIELDS = 4  # hours, minutes, seconds and frames

_LabelledEvent = tuple[float, str, EventDetails]  # its seconds, its label and its details


def read_notes(header: C3dHeader, parameters: Parameters, rate: float | None) -> Notes:
    """Return the file's notes, with the events in order of time.

    `rate` is one that replaces the file's own, if any. The events then stay on their frames.
    """
    labelled = _group_events(parameters) or [(seconds, label, EventDetails()) for seconds, label in header.events]
    named = sorted(
        (round(seconds, EVENT_DECIMALS), details.name_of(label), details)
        for seconds, label, details in labelled
        if abs(seconds) < LATEST_EVENT
    )
    events = tuple((seconds, name) for seconds, name, _ in named)
    if rate and header.rate >= 1:
        events = tuple((seconds * header.rate / rate, name) for seconds, name in events)
    event_details = tuple(details for _, _, details in named)
    if all(details == EventDetails() for details in event_details):
        event_details = ()
    subjects = tuple(name for name in parameters.texts("SUBJECTS:NAMES") if name)
    return Notes(events, _timecode(parameters), subjects, event_details)


def _group_events(parameters: Parameters) -> list[_LabelledEvent]:
    """Return the events of the group EVENT. A list of details that is missing or short is filled with blanks."""

    def texts(name: str) -> Iterator[str]:
        return chain(parameters.texts(f"EVENT:{name}"), repeat(""))

    def codes(name: str) -> Iterator[int]:
        return chain(map(int, parameters.numbers(f"EVENT:{name}")), repeat(0))

    times = parameters.numbers("EVENT:TIMES")  # pairs of minutes and seconds
    seconds = [60 * minutes + rest for minutes, rest in zip(times[::2], times[1::2])]
    details = map(
        EventDetails,
        texts("CONTEXTS"),
        texts("SUBJECTS"),
        texts("DESCRIPTIONS"),
        codes("ICON_IDS"),
        codes("GENERIC_FLAGS"),
    )
    events = list(zip(seconds, parameters.texts("EVENT:LABELS"), details))
    return events[: int(parameters.number("EVENT:USED"))]


def _timecode(parameters: Parameters) -> dict[str, list[Any]]:
    """Return the entries of the group TIMECODE, cut to what can be written again. An unused group has none."""
    if len(parameters.numbers("TIMECODE:TIMECODES")) < TIMECODE_FIELDS or not parameters.number("TIMECODE:USED"):
        return {}
    entries: dict[str, list[Any]] = {}
    for name in TIMECODE_NUMBERS:
        entries[name] = [int(number) & LARGEST_WORD for number in parameters.numbers(f"TIMECODE:{name}")]
    entries["STANDARD"] = parameters.texts("TIMECODE:STANDARD")
    return {name: values[:LONGEST_LIST] for name, values in entries.items() if values}
