"""Select what the options ask for in a take: its frames, its markers and its subject."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from ..errors import FleshoutError
from .layout import label_key
from .off_skin.keypoint_names import centre_named
from .recognition import Match, recognise
from .take import Take


def recorded_points(take: Take) -> Take:
    """Return the points that cameras saw, and any joint centres. A take without the former keeps all that it has."""
    if set(take.computed).issuperset(compress(take.labels, take.seen.any(axis=0))):
        return replace(take, computed=()).recorded()
    return replace(take, computed=tuple(label for label in take.computed if not centre_named(label))).recorded()


def in_range(take: Take, frames: tuple[int, int] | None) -> Take:
    """Return those frames of the take, with the points that are seen in them."""
    if frames is None:
        return take
    first, last = frames_within(take.name, frames, (take.first_frame, take.last_frame))
    part = take.between(first, last).recorded()
    if not part.labels:
        raise FleshoutError(f"{take.name} shows no marker in those frames; choose others.")
    return part


def frames_within(name: str, wanted: tuple[int, int], held: tuple[int, int]) -> tuple[int, int]:
    """Return the first and last of the `wanted` frames that the source called `name` holds, or refuse if none."""
    first = max(wanted[0], held[0])
    last = min(wanted[1], held[1])
    if first > last:
        whole = f"{held[0]} to {held[1]}"
        raise FleshoutError(f"{name} has no frames from {wanted[0]} to {wanted[1]}; give a range within {whole}.")
    return first, last


def muted_labels(take: Take, names: Sequence[str]) -> tuple[str, ...]:
    """Return the labels that a user means by `names`, each once."""
    return tuple(dict.fromkeys(label for name in names for label in _labels_meant(take, name)))


def check_muted(takes: Sequence[Take], names: Sequence[str]) -> None:
    """Refuse a name that means no label in any of the takes, since it is likely a typing error."""
    for name in names:
        if not any(_labels_meant(take, name) for take in takes):
            raise FleshoutError(f"{takes[0].name} has no marker {name} to mute; check its spelling against the labels.")


def chosen_subject(take: Take, matches: Sequence[Match], subject: str | None) -> Match | None:
    """Return the match of the named subject, or else the first one."""
    if not matches:
        return None
    if not subject:
        return matches[0]
    for match in matches:
        if label_key(match.subject) == label_key(subject):
            return match
    names = ", ".join(match.subject or "one without a name" for match in matches)
    raise FleshoutError(f"{take.name} has no subject {subject}; it has {names}.")


def _labels_meant(take: Take, name: str) -> list[str]:
    """Return the labels that `name` stands for. It may leave out the subject's prefix."""
    if name in take.labels:
        return [name]
    subject_of = {label: match.subject for match in recognise(take.labels) for label in match.sites}
    meant = []
    for label in take.labels:
        spellings = (label, label.rpartition(":")[2], label.removeprefix(subject_of.get(label, "")))
        if label_key(name) in map(label_key, spellings):
            meant.append(label)
    return meant
