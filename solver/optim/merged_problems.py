"""The Gauss-Newton problems of several takes as one, for takes that are solved in lockstep.

Each take brings one segment of frames or more. All S segments are padded to one length L by repeating their last
frame, and follow each other along the frame axis. Whatever differs from take to take, such as the body, gets an axis
over the segments. Frames share no arithmetic, so each take's result is its own up to rounding.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol, Self, runtime_checkable

import torch
from torch import Tensor

from ..runtime.lockstep import is_in_lockstep
from .block_values import BlockValues

POSING_RANK, DESCENT_RANK, REFINING_RANK = range(3)  # of the work that is merged, from the cheapest up


@runtime_checkable
class Mergeable(Protocol):
    """A model or a term that can stand for those of several takes. Any other term is added for its own take alone."""

    @property
    def merge_key(self) -> Hashable:
        """What those of the same class must have in common."""

    def merged(self, parts: Sequence[Self], frames: Sequence[Tensor], /) -> Any:
        """Return the one for all S·L frames, which acts as each part does at that part's (segments, L) frames."""


@dataclass(frozen=True)
class Problem:
    """What a Gauss-Newton step of F frames is given."""

    terms: Sequence[Any]
    model: Any
    poses: Any
    frames: Tensor  # (F,)

    @property
    def merge_key(self) -> tuple[Any, ...]:
        parts = (self.model, *(term for term in self.terms if isinstance(term, Mergeable)))
        return self.poses.layout, tuple((type(part), part.merge_key) for part in parts)


def can_merge(model: object) -> bool:
    return is_in_lockstep() and isinstance(model, Mergeable)


def merged_problem(problems: Sequence[Problem], rows: Sequence[Tensor]) -> Problem:
    """Return the problem of S·L frames that has each one's (segments, L) `rows`, one after the other."""
    frames = [problem.frames[own] for problem, own in zip(problems, rows)]
    poses = BlockValues.joined([problem.poses[own.flatten()] for problem, own in zip(problems, rows)])
    all_frames = torch.arange(len(poses), device=poses.values.device)

    mergeable = [[term for term in problem.terms if isinstance(term, Mergeable)] for problem in problems]
    terms = [alike[0].merged(alike, frames) for alike in zip(*mergeable)]
    for problem, own_frames, end in zip(problems, frames, accumulate(own.numel() for own in rows)):
        if others := [term for term in problem.terms if not isinstance(term, Mergeable)]:
            terms.append(_OwnTerms(others, slice(end - own_frames.numel(), end), own_frames.flatten()))
    models = [problem.model for problem in problems]
    return Problem(terms, models[0].merged(models, frames), poses, all_frames)


def joined_frames(values: Sequence[Tensor], frames: Sequence[Tensor], padding: float = 0) -> Tensor:
    """Return the (S·L, N, ...) rows of each take's (T, N, ...) values at its frames, padded to the largest N."""
    width = max(own.shape[1] for own in values)
    picked = []
    for own, own_frames in zip(values, frames):
        rows = own[own_frames.flatten()]
        if rows.shape[1] < width:
            rows = torch.nn.functional.pad(rows, (0, 0) * (own.dim() - 2) + (0, width - own.shape[1]), value=padding)
        picked.append(rows)
    return torch.cat(picked)


@dataclass(frozen=True)
class _OwnTerms:
    """Terms that only one take has, which are added to its `rows` of the merged problem."""

    terms: Sequence[Any]
    rows: slice
    frames: Tensor  # of its own take

    def add(self, equations: Any, state: Any, frames: Tensor) -> None:
        own_equations = equations[self.rows]
        own_state = state.at(frames[self.rows])
        for term in self.terms:
            term.add(own_equations, own_state, self.frames)
