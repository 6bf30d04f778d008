"""The worker's side of the pipe: one JSON line in for each job, and JSON lines of progress and the answer out."""

import io
import json
import os
import queue
import sys
import threading
import traceback
from importlib import import_module
from typing import IO, Any

from ..errors import FleshoutError
from ..storage import sweeper
from ..storage.drafts import storage_fault
from .log import versions

FOR_SOLVER = "install Fleshout's zip for your platform, or set Solver Python to one with a working torch"
FOR_VIDEO = "for video, install av and ai-edge-litert there, as Fleshout's extra [video] does"
LIBRARIES = {"numpy": FOR_SOLVER, "torch": FOR_SOLVER, "av": FOR_VIDEO, "ai_edge_litert": FOR_VIDEO}


def serve(jobs: str = f"{__package__}.jobs") -> None:
    """`jobs` names the module that has them."""
    # Keep the pipes private: libraries print, and on Windows loading one blocks while standard input is being read.
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):  # libraries print names that Windows' code page may lack
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()

    def reply(**message: Any) -> None:
        replies.write(f"\n{json.dumps(message)}\n")  # whatever Blender left on the line ends first
        replies.flush()

    while request := json.loads(waiting.get()):
        try:
            job = import_module(jobs).JOBS[request["job"]]
            answer = job(lambda stage, done: reply(stage=stage, done=done), **request["arguments"])
            reply(answer=answer)
        except Exception as error:
            reply(**_failure(error), traceback=f"{traceback.format_exc()}{versions()}")


def _failure(error: Exception) -> dict[str, str]:
    """Return the reply to a job that failed: an `error` in the input, or a `fault` of this process with advice."""
    if isinstance(error, FleshoutError):
        return {"error": str(error)}
    if isinstance(error, MemoryError):
        return {"fault": "it ran out of memory", "advice": "free some memory or solve a shorter range"}
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    if library := _library_being_loaded(error):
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


def _listen(requests: IO[str], waiting: queue.SimpleQueue[str]) -> None:
    for line in requests:
        waiting.put(line)
    sweeper.remove_all()
    os._exit(0)  # the pipe closes when Blender ends, however it ends
