"""Solve several takes in lockstep, so that their steps can be merged into one.

A GPU needs about as long for a step of fifty frames as for one of thousands, since launching the kernels is most of it.

Each take runs the usual code in a thread of its own, but only one thread runs at a time. A take that comes to work
which can be merged offers it, and waits. When all wait, the offers that are alike are done as one. The takes that are
furthest behind go first, so that those which needed extra steps catch up with the rest.

A take must hold no lock while it waits, or the next one would block on it for good. In Python 3.11 a `cached_property`
holds one for all instances, so none may pose a skeleton or take a step.
"""

import threading
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .log import LOG
from .progress_callback import Progress

Result = TypeVar("Result")

_this_thread = threading.local()  # its `lane` is set in a take's thread


@dataclass(frozen=True)
class MergeOffer(Generic[Result]):
    """One take's part of some work."""

    merge: Callable[[list[Any]], Sequence[Result]]  # it does the work for several parts, and returns each one's result
    part: Any
    key: Hashable  # parts with the same `merge` and key can be merged
    rank: int  # lower for cheaper work, which is done first, so that more takes reach the dearer work together
    length: int  # frames in each of its segments; all that are merged may be padded to the longest
    segment_count: int = 1


def is_in_lockstep() -> bool:
    return hasattr(_this_thread, "lane")


def merged(offer: MergeOffer[Result]) -> Result | None:
    """Wait for the other takes, and return this one's result. If it is None, the take must do the work itself."""
    return _this_thread.lane.wait_with(offer)


def in_lockstep(
    works: Sequence[Callable[[Progress], Result]], most_frames: int, progress: Progress
) -> list[Result | Exception]:
    """Return what each of the works returns or raises. No more than `most_frames` are merged, with their padding.

    Each work is given a callback for its progress. That of the one furthest behind goes on to `progress`.
    """
    stages: list[str] = [""]
    lanes = [_Lane(work, stages) for work in works]
    try:
        for lane in lanes:
            lane.resume()
        while waiting := [(lane, lane.offer) for lane in lanes if lane.offer]:
            hindmost, offer = min(waiting, key=lambda each: (each[0].position, each[1].rank))
            progress(stages[hindmost.position[0]], hindmost.position[1])
            alike = [(lane, other) for lane, other in waiting if (other.merge, other.key) == (offer.merge, offer.key)]
            for group in _packed(alike, most_frames):
                for (lane, _), result in zip(group, _results([each for _, each in group])):
                    lane.resume(result)
    finally:
        for lane in lanes:
            lane.cancel()
    return [lane.outcome for lane in lanes]


def _packed(waiting: list[tuple["_Lane", MergeOffer]], most_frames: int) -> list[list[tuple["_Lane", MergeOffer]]]:
    """Return groups that each fit in `most_frames` or have a single offer, with those of like length together."""
    groups: list[list[tuple[_Lane, MergeOffer]]] = []
    room = 0  # for segments, in the last group
    for lane, offer in sorted(waiting, key=lambda each: -each[1].length):
        if offer.segment_count > room:
            groups.append([])
            room = most_frames // max(offer.length, 1)
        groups[-1].append((lane, offer))
        room -= offer.segment_count
    return groups


def _results(offers: list[MergeOffer]) -> Sequence[Any]:
    """Return each offer's result. If the merged work fails, each take does its own, so only one at fault is lost."""
    if len(offers) > 1:
        try:
            return offers[0].merge([offer.part for offer in offers])
        except Exception:
            LOG.warning("A merged step of %d takes failed, so each takes it alone", len(offers), exc_info=True)
    return [None] * len(offers)


class _Cancelled(BaseException):
    """It ends a take's thread, past any handler of errors there."""


class _Lane:
    """One take's thread, which runs only while its caller is in `resume`."""

    def __init__(self, work: Callable[[Progress], Any], stages: list[str]) -> None:
        """`stages` are the names of all takes' stages, in the order in which they were first reached."""
        self.offer: MergeOffer | None = None  # the one that it waits with; None while it runs, and once it has ended
        self.position = (0, 0.0)  # the number of its stage, and the share of that which is done
        self.outcome: Any = None
        self._stages = stages
        self._result: Any = None
        self._is_cancelled = False
        self._may_run = threading.Semaphore(0)
        self._has_paused = threading.Semaphore(0)
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def resume(self, result: Any = None) -> None:
        """Let it run, with the result of its offer, until it makes the next one or ends."""
        self.offer = None
        self._result = result
        self._may_run.release()
        self._has_paused.acquire()

    def cancel(self) -> None:
        self._is_cancelled = True
        self._may_run.release()

    def wait_with(self, offer: MergeOffer) -> Any:
        self.offer = offer
        self._has_paused.release()
        self._wait()
        return self._result

    def _wait(self) -> None:
        self._may_run.acquire()
        if self._is_cancelled:
            raise _Cancelled

    def _run(self, work: Callable[[Progress], Any]) -> None:
        _this_thread.lane = self
        try:
            self._wait()
            self.outcome = work(self._note_progress)
        except (Exception, _Cancelled) as error:
            traceback.clear_frames(error.__traceback__)  # they hold its tensors, whose memory the other takes need
            self.outcome = error
        finally:
            self._has_paused.release()

    def _note_progress(self, stage: str, done: float) -> None:
        if stage not in self._stages:
            self._stages.append(stage)
        self.position = (self._stages.index(stage), done)
