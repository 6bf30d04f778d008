"""Change a labelled take over a range of frames. What a user changes is pinned, so that later labelling keeps it.

A range is its first and last frame, as the take numbers them. Each function returns a new take.
"""

from dataclasses import replace
from itertools import count

import numpy as np

from ..capture.take import PINNED, Take
from ..errors import FleshoutError


def swapped(take: Take, first: str, second: str, frames: tuple[int, int]) -> Take:
    """Return the take with the points of two labels exchanged."""
    _require_label(take, first)
    _require_label(take, second)
    take = _editable_copy(take)
    assert take.confidence is not None
    rows = _rows(take, frames)
    columns = [take.labels.index(first), take.labels.index(second)]
    take.points[rows, columns] = take.points[rows, columns[::-1]]
    take.confidence[rows, columns] = PINNED
    return take


def reassigned(take: Take, label: str, target: str, frames: tuple[int, int]) -> Take:
    """Return the take with the points of `label` under the label `target`, or as ghosts if that is empty.

    The points that `target` had in those frames become ghosts.
    """
    _require_label(take, label)
    target = _as_take_spells(take, target)
    ghost_label = _unused_ghost_label((*take.labels, target))
    target = target or ghost_label
    take = _editable_copy(take, (target, ghost_label))
    assert take.confidence is not None
    source_column = take.labels.index(label)
    target_column = take.labels.index(target)
    ghost_column = take.labels.index(ghost_label)

    rows = _rows(take, frames)
    seen_rows = rows.start + np.flatnonzero(take.seen[rows, source_column])
    if not len(seen_rows):
        raise FleshoutError(f"{label} is not seen in those frames; choose others.")
    # In this order, the three steps are also right when the target is the label itself, or the ghosts' column.
    moved_points = take.points[seen_rows, source_column]
    take.points[seen_rows, source_column] = np.nan
    take.points[seen_rows, ghost_column] = take.points[seen_rows, target_column]
    take.points[seen_rows, target_column] = moved_points
    take.confidence[seen_rows, target_column] = PINNED
    return take.recorded()


def spliced(whole: Take, part: Take) -> Take:
    """Return `whole` with the points and labels of `part` in the frames that `part` covers."""
    whole = _editable_copy(whole, part.labels)
    assert whole.confidence is not None
    rows = _rows(whole, (part.first_frame, part.last_frame))
    columns = [whole.labels.index(label) for label in part.labels]
    whole.points[rows] = np.nan
    whole.points[rows, columns] = part.points
    whole.confidence[rows, columns] = 1 if part.confidence is None else part.confidence
    return whole.recorded()


def same_points(first: Take, second: Take) -> bool:
    return first.labels == second.labels and np.array_equal(first.points, second.points, equal_nan=True)


def _editable_copy(take: Take, labels: tuple[str, ...] = ()) -> Take:
    """Return a copy that has a confidence, and an empty column for each of these labels that the take lacks."""
    added = tuple(label for label in dict.fromkeys(labels) if label not in take.labels)
    confidence = np.ones(take.seen.shape, np.float32) if take.confidence is None else take.confidence
    return replace(
        take,
        labels=take.labels + added,
        points=np.pad(take.points, ((0, 0), (0, len(added)), (0, 0)), constant_values=np.nan),
        confidence=np.pad(confidence, ((0, 0), (0, len(added))), constant_values=1),
    )


def _as_take_spells(take: Take, label: str) -> str:
    """Return the take's own label that differs from this one only in case, or else this one."""
    if label in take.labels:
        return label
    return next((own for own in take.labels if own.casefold() == label.casefold()), label)


def _unused_ghost_label(labels: tuple[str, ...]) -> str:
    return next(f"*{number}" for number in count() if f"*{number}" not in labels)


def _require_label(take: Take, label: str) -> None:
    if not label:
        raise FleshoutError("A marker is missing; select it in the 3D view, or choose its label.")
    if label not in take.labels:
        raise FleshoutError(f"{take.name} has no marker {label}; check its spelling against the labels.")


def _rows(take: Take, frames: tuple[int, int]) -> slice:
    """Return the rows of the take's arrays that lie in a range of frames."""
    first = max(frames[0], take.first_frame)
    last = min(frames[1], take.last_frame)
    if first > last:
        raise FleshoutError(f"{take.name} has no frames in that range; choose a start and an end within the take.")
    return slice(first - take.first_frame, last + 1 - take.first_frame)
