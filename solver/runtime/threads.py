"""Share work among threads. numpy and scipy let go of Python's lock while they compute."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

import numpy as np

from ..arrays import Array

MOST_THREADS = 4  # more only wait for that lock
BLOCK = 2048  # frames at once; more no longer fit the cache, and fewer spend their time in Python

Part = TypeVar("Part")
Result = TypeVar("Result")
Tick = Callable[[], None]


def in_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Return `work` of each part, in order. No part may change what another one reads."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, parts))


def by_blocks(work: Callable[[slice], Array], count: int, margin: int = 0) -> Array:
    """Return `work` of `count` frames, done a block at a time and joined. It returns a row for each of its frames.

    A filter over time is given `margin` more frames on either side, whose rows are dropped.
    """

    def work_on_block(start: int) -> Array:
        first = max(0, start - margin)
        return work(slice(first, min(count, start + BLOCK + margin)))[start - first :][:BLOCK]

    if count <= BLOCK:
        return work(slice(0, count))
    return np.concatenate(in_threads(work_on_block, range(0, count, BLOCK)))


def counter(total: int, progress: Callable[[float], None]) -> Tick:
    """Return a function for any thread to call after each of `total` steps."""
    lock = Lock()
    done = 0

    def tick() -> None:
        nonlocal done
        with lock:
            done += 1
            progress(done / total)

    return tick
