"""Run jobs in the solver's own process, so that a crash, a hang or a full GPU there never costs a scene.

This is the caller's side of the pipe. `server` is the other, and describes the messages.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, TypeVar

from ..errors import FleshoutError, WorkerError
from .log import LOG
from .progress_callback import Progress

# The first argument is the folder that holds `solver`, and the others are folders of libraries.
BOOTSTRAP = (
    "import sys; sys.path = [sys.argv[1], *sys.path, *sys.argv[2:]]; from solver.runtime.server import serve; serve()"
)
# Idle threads that spin, numpy's or torch's own, make a solve many times slower as soon as anything else wants a core.
THREADING = {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "2000"}
# By default glibc hands a freed array's memory back to the system, and each step then faults it in again, page by page.
# With these settings all threads take every array from one heap, which keeps what they free.
ALLOCATION = {
    "GLIBC_TUNABLES": f"glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:glibc.malloc.trim_threshold={1 << 30}"
    f":glibc.malloc.top_pad={16 << 20}:glibc.malloc.hugetlb=1"
}
DEFAULT_ADVICE = "try again, and if it happens again, report it with the text of --verbose or Copy Diagnostics"
LOGGED_OUTPUT = 4000  # characters of what a failed process printed, which holds the trace of a crash
LONGEST_LAST_WORDS = 300  # characters of that in the message itself, so that it stays one readable sentence
PROGRESS_INTERVAL = 0.2  # seconds that `run` waits for news before it reports progress again
KILLED = -9  # the exit status after SIGKILL, which is how a system ends a process when memory runs out
WORKER_LIBRARIES = ("torch", "numpy", "scipy", "av")  # whose folders the process is told of; the rest lie beside them

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    name: str  # a function of jobs.py
    subject: str  # what messages call the take
    arguments: dict[str, Any]


class Worker:
    """A process that starts with its first job and stays warm. `python` is a user's own environment, if not empty."""

    what = "The solver"  # what messages call the process
    starting = "Starting the solver"  # the stage of a job that has not reported one yet
    tuning = THREADING | ALLOCATION  # environment variables, unless the user has set them

    def __init__(self, python: str = "", threads: int | None = None) -> None:
        self.python = python
        self.job: Job | None = None  # the one that is running
        self.stage = ""  # what it is doing
        self.done = 0.0  # the share of it that is done
        self._stage_started = time.monotonic()
        self.answer: Any = None  # of the last job
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def stage_seconds(self) -> float:
        """How long the job has been at its present stage."""
        return time.monotonic() - self._stage_started

    def warm_up(self) -> None:
        """Launch the process unless it is running, so that it loads its libraries while the caller prepares a job."""
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._launch()

    def start(self, job: Job) -> None:
        """Send a job to the process, which is launched if it is not running, and return without waiting."""
        self.warm_up()
        self.job = job
        self.stage = self.starting
        self.done = 0.0
        self._stage_started = time.monotonic()
        self._started = time.perf_counter()
        LOG.debug("%s starts on %s", job.name, job.subject)
        request = {"job": job.name, "arguments": job.arguments}
        with suppress(OSError, ValueError):  # the process has ended, and `finished` will say why
            self._requests.write(json.dumps(request, default=str).encode() + b"\n")
            self._requests.flush()

    def finished(self, timeout: float = 0) -> bool:
        """Handle the replies so far, and return whether the job has ended. If it failed, raise the reason.

        This waits at most `timeout` seconds for the first reply.
        """
        with suppress(queue.Empty):
            while self.job:
                self._handle_reply(self._replies.get(timeout=timeout), self.job)
                timeout = 0
        return self.job is None

    def run(self, job: Job, progress: Progress | None = None) -> Any:
        """Run a job to its end and return its answer. An interruption, such as Ctrl+C, stops the process."""
        self.start(job)
        try:
            while not self.finished(PROGRESS_INTERVAL):
                if progress:
                    progress(self.stage, self.done)
        finally:
            if self.job:
                self.stop()
        return self.answer

    def run_all(self, work: Generator[Job, Any, Result], progress: Progress) -> Result:
        """Run each job that `work` yields, and return its result. It is sent each answer, or thrown each failure."""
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
        """Make the process clear up and end, so that the job fails. Another thread may call this."""
        with suppress(OSError, AttributeError):  # there is no pipe before the first job
            self._requests.close()

    def stop(self) -> None:
        """End the process, and with it any job."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._log.close()
            with suppress(OSError):
                self._requests.close()
        self._process = None
        self.job = None

    def _launch(self) -> None:
        environment = self._environment()
        command = self._command([] if self.python else _library_folders())
        log = tempfile.TemporaryFile()  # noqa: SIM115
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
            advice = "set Solver Python to a Python that has torch and scipy"
            raise WorkerError(f"{command[0]} cannot be started ({error.strerror}); {advice}.") from error
        assert process.stdin and process.stdout
        self._process = process
        self._requests = process.stdin
        self._log = log
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=_read_replies, args=(process.stdout, self._replies), daemon=True).start()

    def _environment(self) -> dict[str, str]:
        environment = self.tuning | dict(os.environ)
        if self._threads:
            environment["OMP_NUM_THREADS"] = str(self._threads)
        if self.python:  # these would point the user's Python at Blender's
            environment.pop("PYTHONHOME", None)
            environment.pop("PYTHONPATH", None)
        return environment

    def _command(self, folders: list[str]) -> list[str]:
        """Return the command that starts the process, with these folders at the end of its path."""
        python = _interpreter(self.python) if self.python else sys.executable
        return [python, "-P", "-c", BOOTSTRAP, str(Path(__file__).parents[2]), *folders]

    def _handle_reply(self, reply: dict[str, Any], job: Job) -> None:
        if "stage" in reply:
            if reply["stage"] != self.stage:
                self._stage_started = time.monotonic()
            self.stage = reply["stage"]
            self.done = reply["done"]
            return
        self.job = None
        self.answer = reply.get("answer")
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
        fault = reply or self._cause_of_death()
        advice = fault["advice"] or DEFAULT_ADVICE
        error = WorkerError(f"{self.what} stopped on {job.subject} ({fault['fault']}); {advice}.")
        error.log = self._logged()
        if error.log.strip():
            error.add_note(f"Its last output:\n{error.log[-LOGGED_OUTPUT:]}")
        self.stop()
        return error

    def _logged(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _cause_of_death(self) -> dict[str, str]:
        """Return the reply with a fault that the process, having died, could not send."""
        assert self._process
        status = self._process.wait()
        if status == KILLED:
            advice = "free some memory or solve a shorter range"
            return {"fault": "it was killed, perhaps for lack of memory", "advice": advice}
        if status < 0:
            return {"fault": str(signal.strsignal(-status)), "advice": ""}
        last_words = self._logged().strip().splitlines()[-1:]
        cause = ": ".join([f"exit status {status}", *last_words])
        advice = "check that Solver Python is a Python, and 3.11 or later" if self.python else ""
        return {"fault": cause[:LONGEST_LAST_WORDS], "advice": advice}


def _library_folders() -> list[str]:
    """Return the folders that this process would import the worker's libraries from, without importing them.

    Blender puts an extension's wheels on its own path, which a child process does not inherit.
    """
    specs = map(find_spec, WORKER_LIBRARIES)
    return [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]


def _interpreter(chosen: str) -> str:
    """Return the path of the Python that a user chose, who may have named its environment's folder instead."""
    path = Path(chosen).expanduser()
    inside = (path / name for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    return str(next(filter(Path.is_file, inside), path))


def _read_replies(pipe: IO[bytes], replies: queue.SimpleQueue[dict[str, Any]]) -> None:
    """Queue the process's replies, and an empty one when it has ended."""
    with pipe:
        for line in pipe:
            if line.startswith(b'{"') and line.rstrip().endswith(b"}"):  # not a wrapper script's greeting, or cut off
                replies.put(json.loads(line))
    replies.put({})
