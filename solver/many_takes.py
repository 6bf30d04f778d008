"""Solve many marker takes in one pass, with their steps merged. It works from arrays alone, as `pipeline` does."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch

from .capture.take import Take
from .errors import FleshoutError
from .options import Options
from .performer import Performer
from .pipeline import solve_all
from .runtime.device import chosen_device
from .runtime.lockstep import in_lockstep
from .runtime.progress_callback import Progress, silent
from .runtime.windows import longest_window
from .solution import Solution
from .surroundings import Surroundings

MOST_IN_LOCKSTEP = 32  # takes, each with a thread; with so many, most launches are already those of unmerged work


@torch.inference_mode()
def solve_takes(
    takes: Sequence[Take],
    options: Options | None = None,
    progress: Progress = silent,
    around: Surroundings | None = None,
    performers: Sequence[Mapping[str, Performer]] | None = None,
) -> list[list[Solution] | FleshoutError]:
    """Return what `solve_all` gives for each take, up to rounding. A take that fails has its error in that place.

    `performers` has those that are known for each take, by subject.
    """
    options = options or Options()
    window = longest_window(chosen_device(options.device))
    if performers is not None and len(performers) != len(takes):
        raise FleshoutError(f"`performers` has {len(performers)} entries; give one for each of the {len(takes)} takes.")
    works = [
        partial(solve_all, take, options, around=around, performers=known)
        for take, known in zip(takes, performers or [{}] * len(takes))
    ]
    outcomes: list[list[Solution] | Exception] = []
    for first in range(0, len(works), MOST_IN_LOCKSTEP):
        outcomes += in_lockstep(works[first : first + MOST_IN_LOCKSTEP], window, progress)
    # torch keeps a GPU's freed memory for its own process, and a batch may give its next pass to another one.
    torch.cuda.empty_cache()
    return [_as_error(each, take) if isinstance(each, Exception) else each for take, each in zip(takes, outcomes)]


def _as_error(cause: Exception, take: Take) -> FleshoutError:
    if isinstance(cause, FleshoutError):
        return cause
    error = FleshoutError(f"The solver stopped on {take.name} ({type(cause).__name__}: {cause}); solve it alone.")
    error.__cause__ = cause
    return error
