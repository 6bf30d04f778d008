"""Show a command's progress on standard error: on one line of a terminal, or line by line in a log."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

from ..solver.runtime.progress_callback import progress_line

TICK = 0.2  # seconds between looks at the clock
LOG_STEP = 0.25  # the share of a stage after which a log gets a line, however soon that is
LOG_INTERVAL = 1.0  # seconds after which it gets one, however little was done
LOG_BACKOFF = 0.01  # of the stage's time so far, if that is longer; an hour's stage then takes under 500 lines


class ProgressDisplay:
    """The stage that a command is at. Any thread may show it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stage = ""
        self._done = 0.0
        self._stage_started = 0.0
        self._logged_step: tuple[str, float] = ("", 0)
        self._logged_at = 0.0
        self._open_line = ""  # on a terminal, which the next line writes over
        self._kept_stream: TextIO | None = None

    @property
    def _stream(self) -> TextIO:
        return self._kept_stream or sys.stderr

    @contextmanager
    def kept_visible(self) -> Iterator[None]:
        """For the block, write to where standard error now leads, even if that is then silenced."""
        stream = self._stream
        with ExitStack() as stack:
            if stream is sys.__stderr__:
                stream = stack.enter_context(
                    os.fdopen(os.dup(stream.fileno()), "w", -1, stream.encoding, stream.errors)
                )
            stack.callback(self._keep, self._kept_stream)
            self._keep(stream)
            yield

    def _keep(self, stream: TextIO | None) -> None:
        with self._lock:
            self._kept_stream = stream

    def show(self, stage: str, done: float) -> None:
        with self._lock:
            now = time.monotonic()
            if stage != self._stage:
                self._stage_started = now
            self._stage = stage
            self._done = done
            seconds = now - self._stage_started
            line = progress_line(stage, done, seconds)
            step = (stage, done // LOG_STEP)
            if self._stream.isatty():
                print(line.ljust(len(self._open_line)), end="\r", file=self._stream, flush=True)
                self._open_line = line
            elif step != self._logged_step or now - self._logged_at >= max(LOG_INTERVAL, LOG_BACKOFF * seconds):
                self._logged_step = step
                self._logged_at = now
                print(line, file=self._stream, flush=True)

    def clear(self) -> None:
        """End the stage, and make room for other text."""
        with self._lock:
            self._stage = ""
            if self._open_line:
                print(" " * len(self._open_line), end="\r", file=self._stream, flush=True)
                self._open_line = ""

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """For the block, show the stage again and again from a thread. Blender's operators let that run."""
        has_ended = threading.Event()

        def tick() -> None:
            while not has_ended.wait(TICK):
                with self._lock, suppress(OSError, ValueError):  # standard error may be closed
                    if self._stage:
                        self.show(self._stage, self._done)

        thread = threading.Thread(target=tick, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()
