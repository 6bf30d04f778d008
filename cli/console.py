"""Run jobs with their progress on standard error."""

import sys
from collections.abc import Callable
from typing import Any

from ..solver.runtime.progress_callback import Progress
from ..solver.runtime.worker import PROGRESS_INTERVAL, Job, Worker

CHARACTER_LINE = "Character: "  # starts the line that says how a character was read, which is no warning
QUIET_STEP = 0.25  # the share of a stage between lines, when standard error is a log and not a terminal


class Console:
    """A command's worker, and its two streams."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._last_logged: tuple[str, float] = ("", 0)  # the stage, and its step
        self._open_line = ""  # the progress on a terminal, which the next line writes over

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
        text = f"{stage} {done:.0%}" if done else stage
        step = (stage, done // QUIET_STEP)
        if sys.stderr.isatty():
            print(text.ljust(len(self._open_line)), end="\r", file=sys.stderr, flush=True)
            self._open_line = text
        elif step != self._last_logged:
            self._last_logged = step
            print(text, file=sys.stderr, flush=True)

    def say(self, *lines: str) -> None:
        """Print on standard error."""
        self._clear()
        print(*lines, sep="\n", file=sys.stderr, flush=True)

    def result(self, *lines: str) -> None:
        """Print on standard output."""
        self._clear()
        print(*lines, sep="\n", flush=True)

    def _clear(self) -> None:
        if self._open_line:
            print(" " * len(self._open_line), end="\r", file=sys.stderr, flush=True)
            self._open_line = ""


class Relay(Console):
    """A console whose progress goes to a function."""

    def __init__(self, worker: Worker, progress: Progress) -> None:
        super().__init__(worker)
        self._relay = progress

    def progress(self, stage: str, done: float = 0) -> None:
        self._relay(stage, done)
