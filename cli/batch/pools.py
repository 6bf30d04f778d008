"""Where a batch's steps run: in hosts on this machine, or in the same hosts on the workers of a Dask cluster."""

import os
import queue
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

from ...solver.errors import FleshoutError, WorkerError
from ...solver.runtime.worker import Job
from ..host import Host

CONNECT_SECONDS = 20  # to wait for a Dask scheduler
INTERRUPT_SECONDS = 0.05  # between attempts to stop the hosts, one of which may only be starting
LONGEST_CAUSE = 200  # characters of a cluster's error that a message quotes

# This process's hosts. An idle one is kept for the next step, since Blender and torch take seconds to load.
_idle: queue.SimpleQueue[Host] = queue.SimpleQueue()
_busy: set[Host] = set()


class StepResult(NamedTuple):
    """A step's answer, or else why it failed."""

    answer: Any = None
    failure: str = ""


def allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_step(job: Job, threads: int) -> StepResult:
    """Run the job in an idle host, or in a new one that solves with that many threads."""
    try:
        host = _idle.get_nowait()
    except queue.Empty:
        host = Host(threads=threads)
    _busy.add(host)
    try:
        return StepResult(answer=host.run(job))
    except FleshoutError as error:
        return StepResult(failure=str(error))
    finally:
        _busy.discard(host)
        _idle.put(host)


def result_of(future: Future[StepResult], subject: str) -> StepResult:
    """Return a finished step's result. A cluster gives up one that costs it several workers, or that none can load."""
    error = future.exception()
    if error is None:
        return future.result()
    cause = f"{type(error).__name__}: {error}".splitlines()[0][:LONGEST_CAUSE]
    advice = "check that every worker has this Fleshout, and enough memory"
    return StepResult(failure=f"{subject} could not be run ({cause}); {advice}.")


@contextmanager
def local_pool(count: int) -> Iterator[Executor]:
    """Yield a pool that runs `count` steps at once. Leaving it interrupts those that still run."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while _busy:
            for host in list(_busy):
                host.interrupt()
            time.sleep(INTERRUPT_SECONDS)
        pool.shutdown()
        while not _idle.empty():
            _idle.get().stop()


@contextmanager
def dask_pool(address: str) -> Iterator[Executor]:
    """Yield a pool that runs its steps on the cluster whose scheduler is at that address."""
    try:
        client = import_module("distributed").Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ModuleNotFoundError as error:
        raise WorkerError("--scheduler needs Dask; install Fleshout with its extra, as .[cluster].") from error
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address}; check the address, and that it runs.") from error
    with client:
        yield client.get_executor(pure=False)
