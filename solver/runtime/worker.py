"""Run jobs in the solver's own process, so that a crash, a hang or a full GPU there never costs a scene."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, TypeVar

from ..errors import FleshoutError, WorkerError
from .log import LOG

BOOTSTRAP = (
    "import sys; sys.path = [sys.argv[1], *sys.path, *sys.argv[2:]]; from solver.runtime.server import serve; serve()"
)
# Idle threads that spin, numpy's or torch's own, make a solve many times slower as soon as anything else wants a core.
THREADING = {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "2000"}
DEFAULT_ADVICE = "try again, and if it happens again, report it with the text of --verbose or Copy Diagnostics"
LOGGED_OUTPUT = 4000  # characters of what a failed process printed, which holds the trace of a crash

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    name: str  # a function of jobs.py
    subject: str  # what messages call the take
    arguments: dict[str, Any]


class Worker:
    """A process that starts with its first job and stays warm. `python` is a user's own environment, if not empty."""

    what, starting = "The solver", "Starting the solver"

    def __init__(self, python: str = "", threads: int | None = None) -> None:
        self.python, self._threads = python, {"OMP_NUM_THREADS": str(threads)} if threads else {}
        self.stage, self.done = "", 0.0  # the running job's progress
        self.answer: Any = None
        self.job: Job | None = None
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self, job: Job) -> None:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._launch()
        self.job, self.stage, self.done = job, self.starting, 0.0
        self._started = time.perf_counter()
        LOG.debug("%s starts on %s", job.name, job.subject)
        request = {"job": job.name, "arguments": job.arguments}
        with suppress(OSError, ValueError):  # the process has ended, and `finished` will say why
            self._requests.write(json.dumps(request, default=str).encode() + b"\n")
            self._requests.flush()

    def finished(self, timeout: float = 0) -> bool:
        """Take in the job's news, waiting at most `timeout` seconds for the first. Raises what made the job fail."""
        with suppress(queue.Empty):
            while self.job:
                self._take_in(self._replies.get(timeout=timeout), self.job)
                timeout = 0
        return self.job is None

    def run(self, job: Job, progress: Callable[[str, float], None] | None = None) -> Any:
        self.start(job)
        try:
            while not self.finished(0.2):
                if progress:
                    progress(self.stage, self.done)
        finally:
            if self.job:
                self.stop()
        return self.answer

    def run_all(self, work: Generator[Job, Any, Result], progress: Callable[[str, float], None]) -> Result:
        """Each job that `work` yields. It gets the answer, or has the failure raised in it."""
        try:
            job = next(work)
            while True:
                try:
                    answer = self.run(job, progress)
                except FleshoutError as error:
                    job = work.throw(error)
                else:
                    job = work.send(answer)
        except StopIteration as end:
            return end.value

    def close(self) -> None:
        self.stop()

    def interrupt(self) -> None:
        """From another thread: the process clears up and ends, and the job fails."""
        with suppress(OSError, AttributeError):
            self._requests.close()

    def stop(self) -> None:
        """End the process, and with it any job."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._log.close()
            with suppress(OSError):
                self._requests.close()
        self._process = self.job = None

    def _launch(self) -> None:
        environment = self._environment()
        folders = []
        if not self.python:  # Blender puts an extension's wheels on its own path, which a child does not inherit
            specs = map(find_spec, ("torch", "numpy", "av"))
            folders += [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
        command, log = self._command(folders), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            log.close()
            advice = "set Solver Python to a Python that has torch"
            raise WorkerError(f"{command[0]} cannot be started ({error.strerror}); {advice}.") from error
        assert process.stdin and process.stdout
        self._process, self._requests, self._log = process, process.stdin, log
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(process.stdout, self._replies), daemon=True).start()

    def _environment(self) -> dict[str, str]:
        environment = THREADING | dict(os.environ) | self._threads
        if self.python:  # these would point the user's Python at Blender's
            environment.pop("PYTHONHOME", None)
            environment.pop("PYTHONPATH", None)
        return environment

    def _command(self, folders: list[str]) -> list[str]:
        python = _interpreter(self.python) if self.python else sys.executable
        return [python, "-P", "-c", BOOTSTRAP, str(Path(__file__).parents[2]), *folders]

    def _take_in(self, reply: dict[str, Any], job: Job) -> None:
        if "stage" in reply:
            self.stage, self.done = reply["stage"], reply["done"]
            return
        self.job, self.answer = None, reply.get("answer")
        if "answer" in reply:
            LOG.debug("%s is done after %.1f s", job.name, time.perf_counter() - self._started)
            return
        error = FleshoutError(reply["error"]) if "error" in reply else self._fault(reply, job)
        if "traceback" in reply:
            error.add_note(f"In the process that ran {job.name}:\n{reply['traceback']}")
        LOG.debug("%s failed at: %s", job.name, self.stage, exc_info=error)
        raise error

    def _fault(self, reply: dict[str, Any], job: Job) -> WorkerError:
        """Stop the process, and describe how it failed. An empty reply means that it died."""
        cause, advice = (reply["fault"], reply["advice"]) if reply else self._cause_of_death()
        error = WorkerError(f"{self.what} stopped on {job.subject} ({cause}); {advice or DEFAULT_ADVICE}.")
        error.log = self._logged()
        if error.log.strip():
            error.add_note(f"Its last output:\n{error.log[-LOGGED_OUTPUT:]}")
        self.stop()
        return error

    def _logged(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _cause_of_death(self) -> tuple[str, str]:
        assert self._process
        status = self._process.wait()
        if status == -9:
            return "it was killed, perhaps for lack of memory", "free some memory or solve a shorter range"
        last_words = self._logged().strip().splitlines()[-1:]
        cause = signal.strsignal(-status) if status < 0 else ": ".join([f"exit status {status}", *last_words])
        advice = "check that Solver Python is a Python, and 3.11 or later" if self.python and status >= 0 else ""
        return str(cause)[:300], advice


def _interpreter(chosen: str) -> str:
    """A user may name the environment's folder in place of its Python."""
    path = Path(chosen).expanduser()
    inside = (path / name for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    return str(next(filter(Path.is_file, inside), path))


def _listen(pipe: IO[bytes], replies: queue.SimpleQueue[dict[str, Any]]) -> None:
    with pipe:
        for line in pipe:
            if line.startswith(b'{"') and line.rstrip().endswith(b"}"):  # not a wrapper script's greeting, or cut off
                replies.put(json.loads(line))
    replies.put({})
