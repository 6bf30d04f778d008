"""Divide a batch's marker takes among passes, in each of which a GPU solves its takes together."""

from collections.abc import Mapping

from .folder import Item

MOST_TAKES = 32  # in a pass; a stop loses the one that is under way
MOST_FRAMES = 60_000  # in a pass, whose takes are all in memory at once


def into_passes(frame_counts: Mapping[Item, int]) -> list[list[Item]]:
    """Return the takes of each pass, in their given order. A take that is too long to share one has its own."""
    passes: list[list[Item]] = []
    room = 0
    for item, count in frame_counts.items():
        if not passes or count > room or len(passes[-1]) == MOST_TAKES:
            passes.append([])
            room = MOST_FRAMES
        passes[-1].append(item)
        room -= count
    return passes
