"""Run jobs with their progress on standard error."""

import sys
from typing import Any

from ..solver.runtime.worker import Job, Worker

QUIET_STEP = 0.25  # the share of a stage between lines, when standard error is a log and not a terminal


class Console:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._shown: tuple[str, float] = ("", 0)
        self._open_line = ""

    def run(self, name: str, subject: object, **arguments: Any) -> Any:
        return self.worker.run(Job(name, str(subject), arguments), self.progress)

    def progress(self, stage: str, done: float = 0) -> None:
        text = f"{stage} {done:.0%}" if done else stage
        if sys.stderr.isatty():
            print(text.ljust(len(self._open_line)), end="\r", file=sys.stderr, flush=True)
            self._open_line = text
        elif (stage, done // QUIET_STEP) != self._shown:
            self._shown = (stage, done // QUIET_STEP)
            print(text, file=sys.stderr, flush=True)

    def say(self, *lines: str) -> None:
        """On standard error."""
        self._clear()
        print(*lines, sep="\n", file=sys.stderr, flush=True)

    def result(self, *lines: str) -> None:
        """On standard output."""
        self._clear()
        print(*lines, sep="\n", flush=True)

    def _clear(self) -> None:
        if self._open_line:
            print(" " * len(self._open_line), end="\r", file=sys.stderr, flush=True)
            self._open_line = ""
