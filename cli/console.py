"""Run jobs with their progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ..solver.runtime.progress_callback import Progress
from ..solver.runtime.worker import PROGRESS_INTERVAL, Job, Worker
from .chatter import blender_errors_hidden
from .progress_display import ProgressDisplay

CHARACTER_LINE = "Character: "  # starts the line that says how a character was read, which is no warning


class Console:
    """A command's worker, and its two streams."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._display = ProgressDisplay()

    def run(self, name: str, subject: object, **arguments: Any) -> Any:
        """Run the worker's job of that name, and return its answer. `subject` is what an error would be about."""
        return self.worker.run(Job(name, str(subject), arguments), self.progress)

    def run_while(self, job: Job, work: Callable[[], None]) -> None:
        """Run a job of the worker's, and meanwhile do some work in this process."""
        self.worker.start(job)
        try:
            work()
            while not self.worker.finished(PROGRESS_INTERVAL):
                self.progress(self.worker.stage, self.worker.done)
        finally:
            if self.worker.job:  # or else the next job would get this one's answer
                self.worker.stop()

    def for_part(self, stage: str, done: float) -> "Console":
        """Return a console for one part of a long stage. Whatever that part's own stages are, it shows this one."""
        self.progress(stage, done)
        return Relay(self.worker, lambda part_stage, part_done: self.progress(stage, done))

    def progress(self, stage: str, done: float = 0) -> None:
        self._display.show(stage, done)

    def ticking(self) -> AbstractContextManager[None]:
        """For the block, keep a long stage's clock running, even while this process is busy itself."""
        return self._display.ticking()

    @contextmanager
    def errors_hidden(self) -> Iterator[None]:
        """For the block, silence what Blender prints on standard error, but not the progress."""
        with self._display.kept_visible(), blender_errors_hidden():
            yield

    def say(self, *lines: str) -> None:
        """Print on standard error."""
        self._display.clear()
        print(*lines, sep="\n", file=sys.stderr, flush=True)

    def result(self, *lines: str) -> None:
        """Print on standard output."""
        self._display.clear()
        print(*lines, sep="\n", flush=True)


class Relay(Console):
    """A console whose progress goes to a function."""

    def __init__(self, worker: Worker, progress: Progress) -> None:
        super().__init__(worker)
        self._relay = progress

    def progress(self, stage: str, done: float = 0) -> None:
        self._relay(stage, done)
