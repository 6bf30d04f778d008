"""The worker's side of the pipe: one JSON line in for each job, and JSON lines of progress and the answer out."""

import json
import os
import queue
import shutil
import sys
import threading
from importlib import import_module
from typing import IO, Any

from .errors import FleshoutError
from .files import SCRATCH_FOLDERS, storage_fault


def serve(jobs: str = f"{__package__}.jobs") -> None:
    """`jobs` names the module that has them."""
    # Keep the pipes private: libraries print, and on Windows loading one blocks while standard input is being read.
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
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
        except FleshoutError as error:
            reply(error=str(error))
        except ModuleNotFoundError as error:
            advice = "install Fleshout's zip for your platform, or set Solver Python to one with torch and ezc3d"
            if error.name in ("av", "ai_edge_litert"):
                advice = "for video, install av and ai-edge-litert there, as Fleshout's extra [video] does"
            reply(fault=f"{sys.executable} has no {error.name}", advice=advice)
        except MemoryError:
            reply(fault="it ran out of memory", advice="free some memory or solve a shorter range")
        except OSError as error:
            reply(error=storage_fault(error))
        except Exception as error:
            reply(fault=" ".join(f"{type(error).__name__}: {error}".split())[:300], advice="")


def _listen(requests: IO[str], waiting: queue.SimpleQueue[str]) -> None:
    line = "{}"
    for line in requests:
        waiting.put(line)
    for folder in (*json.loads(line).get("scratch", ()), *SCRATCH_FOLDERS):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # the pipe closes when Blender ends, however it ends
