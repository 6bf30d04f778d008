"""Where a batch's steps run: in hosts on this machine, or in the same hosts on the workers of a Dask cluster."""

import os
import queue
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ...solver.errors import FleshoutError, WorkerError
from ...solver.runtime.worker import Job
from ..host import Host

CONNECTING = 20  # seconds

_idle: queue.SimpleQueue[Host] = queue.SimpleQueue()  # this process's, kept warm from step to step
_busy: set[Host] = set()


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_step(job: Job, threads: int) -> tuple[Any, str]:
    """Its answer, or else why it failed."""
    try:
        host = _idle.get_nowait()
    except queue.Empty:
        host = Host(threads=threads)
    _busy.add(host)
    try:
        return host.run(job), ""
    except FleshoutError as error:
        return None, str(error)
    finally:
        _busy.discard(host)
        _idle.put(host)


def outcome_of(future: Future[tuple[Any, str]], subject: str) -> tuple[Any, str]:
    """A cluster gives up a step that has cost it several workers, or that a worker cannot load."""
    if (error := future.exception()) is None:
        return future.result()
    cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
    return None, f"{subject} could not be run ({cause}); check that every worker has this Fleshout, and enough memory."


@contextmanager
def local_pool(count: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while _busy:
            for host in list(_busy):
                host.interrupt()
            time.sleep(0.05)
        pool.shutdown()
        while not _idle.empty():
            _idle.get().stop()


@contextmanager
def dask_pool(address: str) -> Iterator[Executor]:
    try:
        client = import_module("distributed").Client(address, timeout=CONNECTING, set_as_default=False)
    except ModuleNotFoundError as error:
        raise WorkerError("--scheduler needs Dask; install Fleshout with its extra, as .[cluster].") from error
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address}; check the address, and that it runs.") from error
    with client:
        yield client.get_executor(pure=False)
