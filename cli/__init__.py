"""The command line: `fleshout …` and `blender -b -c fleshout …`."""

import ctypes
import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from .. import __version__
from ..solver.errors import FleshoutError
from ..solver.runtime import log
from ..solver.runtime.worker import Worker
from ..solver.storage.drafts import TEMP_VARIABLES, scratch, storage_fault
from .console import Console

STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # they act as Ctrl+C does, on the systems that have them
INTERRUPTED = 130  # the exit status that shells give to Ctrl+C
ALWAYS_WITH_WORKER = ("solve", "label", "calibrate", "demo")


def main(words: Sequence[str] | None = None, defaults: dict[str, str] | None = None) -> int:
    """Run a command and return its exit status: 0 done, 1 bad input or a failed solve, 2 wrong usage.

    `words` follow the program's name on the command line. `defaults` are those of the add-on's preferences.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page, which lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if words is None else words
    defaults = defaults or {}
    worker = Worker(defaults.get("solver_python", ""))
    if words and words[0] in ALWAYS_WITH_WORKER:
        with suppress(FleshoutError, OSError):  # its first job will fail in the same way, and say so
            worker.warm_up()
    from .parser import parse  # which takes a while, and so overlaps the worker's start

    try:
        arguments = parse(words, defaults)
    except SystemExit as stop:
        worker.close()
        return int(stop.code or 0)
    if arguments.solver_python != worker.python:
        worker.close()
        worker = Worker(arguments.solver_python)
    console = Console(worker)
    try:
        with log.printed() if arguments.verbose else nullcontext(), console.ticking():
            _run_command(arguments, console)
    except FleshoutError as error:
        console.say(str(error))
        return 1
    except OSError as error:
        console.say(storage_fault(error))
        return 1
    except KeyboardInterrupt:
        outcome = "run it again to go on" if arguments.command == "batch" else "nothing was written"
        with suppress(OSError):  # the terminal may be gone
            console.say(f"Stopped; {outcome}.")
        return INTERRUPTED
    finally:
        console.worker.close()
    return 0


def _run_command(arguments: Namespace, console: Console) -> None:
    if arguments.verbose:
        log.LOG.debug("Fleshout %s, %s", __version__, log.versions())
    from .commands import COMMANDS  # wrong usage and --help do without it

    try:
        COMMANDS[arguments.command](arguments, console)
    except (FleshoutError, OSError) as error:
        if not hasattr(error, "__notes__"):  # a job's failure is in the log already
            log.LOG.debug("%s failed", arguments.command, exc_info=True)
        raise


def run() -> None:
    """Be the installed command.

    It ends the process abruptly, because the bpy module can hang while it shuts down. Blender then never removes its
    temporary folder, so that is put inside one which is removed here.
    """
    for name in STOP_SIGNALS:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(number, signal.default_int_handler)
    try:
        with scratch() as folder:
            os.environ.update(dict.fromkeys(TEMP_VARIABLES, str(folder)))
            status = main()
    except OSError as error:
        print(storage_fault(error), file=sys.stderr)
        status = 1
    end_process(status)


def end_process(status: int) -> None:
    """End at once, without the bpy module's own shutdown."""
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    if sys.platform == "win32":  # there even os._exit lets Blender's library report its memory as leaked
        kernel = ctypes.windll.kernel32
        kernel.TerminateProcess(ctypes.c_void_p(kernel.GetCurrentProcess()), status)
    os._exit(status)
