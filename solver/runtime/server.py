"""The worker process's side of the pipe. It reads one line of JSON for each job, and writes lines of JSON in reply.

A request is {"job": name, "arguments": {...}}. Any number of {"stage": text, "done": share} follow it, and then one of:

    {"answer": value}                                   the job's result
    {"error": sentence, "traceback": text}              the input is at fault, and this process can go on
    {"fault": cause, "advice": text, "traceback": text} this process is at fault, and `Worker` will stop it
"""

import ctypes
import io
import json
import os
import queue
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import IO, Any

from ..errors import FleshoutError
from ..storage import sweeper
from ..storage.drafts import storage_fault
from .log import versions

SOLVER_ADVICE = "install Fleshout's zip for your platform, or set Solver Python to one with a working torch"
SCIPY_ADVICE = "install scipy there, or install Fleshout's zip for your platform and leave Solver Python empty"
VIDEO_ADVICE = "for video, install av and ai-edge-litert there, as Fleshout's extra [video] does"
LIBRARIES = {  # what to tell a user whose Python cannot import one
    "numpy": SOLVER_ADVICE,
    "torch": SOLVER_ADVICE,
    "scipy": SCIPY_ADVICE,
    "av": VIDEO_ADVICE,
    "ai_edge_litert": VIDEO_ADVICE,
}
LONGEST_CAUSE = 300  # characters of an exception's text, so that the message stays one readable sentence
# This module is a quarter of torch's import, and serves only its compiler, which no job uses. An empty one stands in.
COMPILER_SUPPORT = "torch._meta_registrations"
IDLE_AFTER = 0.3  # seconds; a command sends its first job sooner than this after the launch
STDIN, STDOUT, STDERR = range(3)  # file descriptors


def serve(jobs: str = f"{__package__}.jobs") -> None:
    """Run jobs until the pipe closes. `jobs` names the module whose JOBS has them."""
    requests, replies = _take_over_pipes()
    sys.modules.setdefault(COMPILER_SUPPORT, ModuleType(COMPILER_SUPPORT))
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, waiting), daemon=True).start()

    def reply(**message: Any) -> None:
        replies.write(f"\n{json.dumps(message)}\n")  # the first newline ends whatever Blender left on the line
        replies.flush()

    def report_progress(stage: str, done: float) -> None:
        reply(stage=stage, done=done)

    while True:
        if sys.platform == "linux":  # glibc keeps freed memory during a job, as `Worker` asks it to
            with suppress(AttributeError):  # other C libraries neither keep it nor have this
                ctypes.CDLL(None).malloc_trim(0)
        request = json.loads(_next_request(waiting, jobs))
        try:
            job = import_module(jobs).JOBS[request["job"]]  # imported here, so that a missing library gets a reply
            answer = job(report_progress, **request["arguments"])
            reply(answer=answer)
        except Exception as error:
            reply(**_failure(error), traceback=f"{traceback.format_exc()}{versions()}")


def _next_request(waiting: queue.SimpleQueue[str], jobs: str) -> str:
    """Wait for a request. If none comes soon, use the time to import what the `jobs` module may need later."""
    with suppress(Exception):  # a job reports any failure
        names = getattr(import_module(jobs), "IMPORTED_WHEN_IDLE", ())
        with suppress(queue.Empty):
            return waiting.get(timeout=IDLE_AFTER)
        for name in names:
            if waiting.empty():
                import_module(name, __package__)
    return waiting.get()


def _take_over_pipes() -> tuple[IO[str], IO[str]]:
    """Return private copies of standard input and output, and point the originals elsewhere.

    Libraries print, and on Windows loading one blocks while standard input is being read.
    """
    requests = os.fdopen(os.dup(STDIN), encoding="utf-8")
    replies = os.fdopen(os.dup(STDOUT), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    os.dup2(STDERR, STDOUT)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # libraries print names that Windows' code page may lack
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return requests, replies


def _read_requests(requests: IO[str], waiting: queue.SimpleQueue[str]) -> None:
    """Queue the requests, and end the process when the pipe closes, even in the middle of a job."""
    for line in requests:
        waiting.put(line)
    sweeper.remove_all()
    os._exit(0)  # the pipe closes when Blender ends, however it ends


def _failure(error: Exception) -> dict[str, str]:
    """Return the reply to a job that failed: an `error` in the input, or a `fault` of this process with advice."""
    if isinstance(error, FleshoutError):
        return {"error": str(error)}
    if isinstance(error, MemoryError):
        return {"fault": "it ran out of memory", "advice": "free some memory or solve a shorter range"}
    one_line = " ".join(f"{type(error).__name__}: {error}".split())
    cause = one_line[:LONGEST_CAUSE]
    library = _library_being_loaded(error)
    if library:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == library
        fault = f"has no {library}" if is_absent else f"cannot load {library}: {cause}"
        return {"fault": f"{sys.executable} {fault}", "advice": LIBRARIES[library]}
    if isinstance(error, OSError):
        return {"error": storage_fault(error)}
    return {"fault": cause, "advice": ""}


def _library_being_loaded(error: Exception) -> str | None:
    """Return which of LIBRARIES failed to import, if any. On Windows a missing DLL is an OSError from deep inside."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"]
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    if isinstance(error, ImportError):
        modules.append(error.name or "")
    packages = (module.partition(".")[0] for module in modules)
    return next((package for package in packages if package in LIBRARIES), None)
