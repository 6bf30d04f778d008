"""Work on windows of a take's frames in parallel threads.

The solver's operations are too small for torch to share each one among the cores. So each thread takes whole windows,
with its share of the cores.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import torch

WINDOW = 512  # frames at once on a CPU; more no longer fit the cache
GPU_BYTES_PER_FRAME = 250_000  # of memory that one frame takes while it is solved
GPU_MEMORY_SHARE = 0.25  # of the card's memory that one window may fill
MOST_THREADS = 4  # more only wait for Python's global interpreter lock
CPU = torch.device("cpu")

Part = TypeVar("Part")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Part], Result], parts: Sequence[Part], device: torch.device = CPU) -> list[Result]:
    """Return `work` of each part, in order. A CPU does them in parallel, and a GPU in turn.

    No part may change what another one reads.
    """
    cores = torch.get_num_threads()
    thread_count = min(cores, len(parts), MOST_THREADS)
    if thread_count < 2 or device.type != "cpu":
        return [work(part) for part in parts]
    is_inference = torch.is_inference_mode_enabled()

    def limit_cores() -> None:
        torch.get_num_threads()  # a thread's first call takes on the process's count, and would undo the next line
        torch.set_num_threads(cores // thread_count)

    def work_in_thread(part: Part) -> Result:
        with torch.inference_mode(is_inference), torch.no_grad():  # a thread inherits neither mode
            return work(part)

    try:
        with ThreadPoolExecutor(thread_count, initializer=limit_cores) as pool:
            return list(pool.map(work_in_thread, parts))
    finally:
        torch.set_num_threads(cores)


@contextmanager
def in_background(work: Callable[[], None]) -> Iterator[None]:
    """Do `work` on one core while the block runs, and wait for it at the block's end. Its errors are raised there."""
    cores = torch.get_num_threads()

    def work_on_one_core() -> None:
        torch.get_num_threads()  # as in `in_parallel`
        torch.set_num_threads(1)
        with torch.no_grad():
            work()

    try:
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(work_on_one_core)
            yield
            done.result()
    finally:
        torch.set_num_threads(cores)


def by_window(work: Callable[[slice], Result], count: int, device: torch.device, frames_each: int = 1) -> list[Result]:
    """Split `count` frames, or as many runs of `frames_each`, into windows. Return `work` of each window, in order.

    The windows' length depends on the device. So what `work` gives for a frame must not depend on its window.
    """
    if not count:
        return []
    window_count = math.ceil(count / max(1, longest_window(device) // frames_each))
    if 1 < window_count < count and window_count % 2 == 1:
        window_count += 1  # an even number leaves neither of two threads idle
    edges = [count * number // window_count for number in range(window_count + 1)]
    return in_parallel(work, [slice(start, stop) for start, stop in pairwise(edges)], device)


def longest_window(device: torch.device) -> int:
    """Return how many frames the device works on at once."""
    if device.type == "cpu":
        return WINDOW
    memory = torch.cuda.get_device_properties(device).total_memory
    return int(GPU_MEMORY_SHARE * memory / GPU_BYTES_PER_FRAME)
