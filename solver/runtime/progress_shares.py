"""Divide the progress of one stage among the parts of its work."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from .progress_callback import Progress

SMALLEST_STEP = 0.01  # of a stage

Advance = Callable[[float], None]  # takes the share of some work that is finished
Item = TypeVar("Item")


def unwatched(done: float) -> None:
    """Take a share that nobody asked for."""


def begin_stage(progress: Progress, stage: str) -> Advance:
    """Announce a stage, and return its callback. That passes on each further percent, however often it is called."""
    told = 0.0

    def advance(done: float) -> None:
        nonlocal told
        if done >= told + SMALLEST_STEP:
            told = done
            progress(stage, done)

    progress(stage, 0)
    return advance


def share_of(advance: Advance, start: float, end: float) -> Advance:
    """Return the callback of a part that takes the whole work from one share to another."""
    return lambda done: advance(start + done * (end - start))


def in_shares(items: Collection[Item], advance: Advance) -> Iterator[tuple[Item, Advance]]:
    """Yield each item with the callback of its equal share of the work."""
    for index, item in enumerate(items):
        advance(index / len(items))
        yield item, share_of(advance, index / len(items), (index + 1) / len(items))


def in_rounds(most_rounds: int, first_share: float, advance: Advance) -> Iterator[tuple[int, Advance]]:
    """Yield the number and callback of each round of work that may end early. Each takes a share of what is left."""
    for number in range(most_rounds):
        left = (1 - first_share) ** number
        yield number, share_of(advance, 1 - left, 1 - left * (1 - first_share))


def advancing(items: Collection[Item], advance: Advance) -> Iterator[Item]:
    """Yield each item, and count it as an equal share of the work."""
    return (item for item, _ in in_shares(items, advance))
