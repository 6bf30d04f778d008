"""Work on parts of a take side by side. Its operations are too small for torch to share each among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import torch

WINDOW = 512  # frames at once on a CPU; more no longer fit the cache
BYTES_PER_FRAME, MEMORY_SHARE = 250_000, 0.25  # what a frame takes on a GPU, and how much of that a window may fill
MOST_LANES = 4  # more wait for Python's lock
CPU = torch.device("cpu")

Part = TypeVar("Part")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Part], Result], parts: Sequence[Part], device: torch.device = CPU) -> list[Result]:
    """The results in order. No part may change what another one reads. A GPU takes them in turn."""
    cores, inferring = torch.get_num_threads(), torch.is_inference_mode_enabled()
    if (lanes := min(cores, len(parts), MOST_LANES)) < 2 or device.type != "cpu":
        return [work(part) for part in parts]

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call takes on the process's count, and would undo the next line
        torch.set_num_threads(cores // lanes)

    def in_lane(part: Part) -> Result:
        with torch.inference_mode(inferring), torch.no_grad():
            return work(part)

    try:
        with ThreadPoolExecutor(lanes, initializer=take_share) as pool:
            return list(pool.map(in_lane, parts))
    finally:
        torch.set_num_threads(cores)


def by_window(work: Callable[[slice], Result], count: int, device: torch.device) -> list[Result]:
    """Windows of equal length, and one or an even number. They do not depend on the cores, so neither does a result."""
    parts = -(-count // _window_length(device))
    parts += parts > 1 and parts % 2
    ends = [count * number // max(parts, 1) for number in range(parts + 1)]
    return side_by_side(work, [slice(*pair) for pair in pairwise(ends)], device)


def _window_length(device: torch.device) -> int:
    if device.type == "cpu":
        return WINDOW
    return int(MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory / BYTES_PER_FRAME)
