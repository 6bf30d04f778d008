"""Changes to a labelled take over a range of frames. Those that a user makes are pinned."""

from dataclasses import replace
from itertools import count

import numpy as np

from ..capture.take import PINNED, Take
from ..errors import FleshoutError


def swapped(take: Take, first: str, second: str, frames: tuple[int, int]) -> Take:
    take = _with_labels(take, (_known(take, first), _known(take, second)))
    rows, columns = _rows(take, frames), [take.labels.index(first), take.labels.index(second)]
    take.points[rows, columns] = take.points[rows, columns[::-1]]
    assert take.confidence is not None
    take.confidence[rows, columns] = PINNED
    return take


def reassigned(take: Take, label: str, target: str, frames: tuple[int, int]) -> Take:
    """The points of `label` get the label `target`, or become ghosts if that is empty. Those it had lose theirs."""
    target = next(
        (own for own in take.labels if own.casefold() == target.casefold() and target not in take.labels), target
    )
    spare = next(name for number in count() if (name := f"*{number}") not in (*take.labels, target))
    take, rows = _with_labels(take, (_known(take, label), target or spare, spare)), _rows(take, frames)
    source, destination = take.labels.index(label), take.labels.index(target or spare)
    moved = rows.start + np.flatnonzero(take.seen[rows, source])
    if not len(moved):
        raise FleshoutError(f"{label} is not seen in those frames; choose others.")
    points, take.points[moved, source] = take.points[moved, source], np.nan
    take.points[moved, take.labels.index(spare)] = take.points[moved, destination]
    assert take.confidence is not None
    take.points[moved, destination], take.confidence[moved, destination] = points, PINNED
    return take.recorded()


def spliced(whole: Take, part: Take) -> Take:
    """`whole` with the points and labels of `part` in its frames."""
    whole = _with_labels(whole, part.labels)
    rows, columns = _rows(whole, (part.first_frame, part.last_frame)), [whole.labels.index(n) for n in part.labels]
    assert whole.confidence is not None
    whole.points[rows] = np.nan
    whole.points[rows, columns] = part.points
    whole.confidence[rows, columns] = 1 if part.confidence is None else part.confidence
    return whole.recorded()


def same_points(first: Take, second: Take) -> bool:
    return first.labels == second.labels and np.array_equal(first.points, second.points, equal_nan=True)


def _with_labels(take: Take, labels: tuple[str, ...]) -> Take:
    """A copy that has all these labels, and a confidence."""
    added = tuple(label for label in dict.fromkeys(labels) if label not in take.labels)
    confidence = np.ones(take.seen.shape, np.float32) if take.confidence is None else take.confidence
    return replace(
        take,
        labels=take.labels + added,
        points=np.pad(take.points, ((0, 0), (0, len(added)), (0, 0)), constant_values=np.nan),
        confidence=np.pad(confidence, ((0, 0), (0, len(added))), constant_values=1),
    )


def _known(take: Take, label: str) -> str:
    if not label:
        raise FleshoutError("A marker is missing; select it in the 3D view, or choose its label.")
    if label not in take.labels:
        raise FleshoutError(f"{take.name} has no marker {label}; check its spelling against the labels.")
    return label


def _rows(take: Take, frames: tuple[int, int]) -> slice:
    first, last = max(frames[0], take.first_frame), min(frames[1], take.last_frame)
    if first > last:
        raise FleshoutError(f"{take.name} has no frames in that range; choose a start and an end within the take.")
    return slice(first - take.first_frame, last + 1 - take.first_frame)
