"""The command line: `fleshout …` and `blender -b -c fleshout …`."""

import os
import signal
import sys
from collections.abc import Sequence

from ..solver.errors import FleshoutError
from ..solver.files import storage_fault
from ..solver.worker import Worker
from .commands import COMMANDS
from .console import Console
from .parser import parse


def main(arguments: Sequence[str] | None = None, defaults: dict[str, str] | None = None) -> int:
    """Run a command and return its exit status: 0 done, 1 bad input or a failed solve, 2 wrong usage."""
    try:
        chosen = parse(sys.argv[1:] if arguments is None else arguments, defaults or {})
    except SystemExit as stop:
        return int(stop.code or 0)
    console = Console(Worker(chosen.solver_python))
    try:
        COMMANDS[chosen.command](chosen, console)
    except FleshoutError as error:
        console.say(str(error))
        return 1
    except OSError as error:
        console.say(storage_fault(error))
        return 1
    except KeyboardInterrupt:
        console.say("Stopped; run it again to go on." if chosen.command == "batch" else "Stopped; nothing was written.")
        return 130
    finally:
        console.worker.stop()
    return 0


def run() -> None:
    """The installed command. It ends the process abruptly, as the bpy module can hang while it shuts down."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
