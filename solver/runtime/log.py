"""The log: what each job did, and the traceback behind a fault, which the message to the user leaves out."""

import logging
import platform
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

LOG = logging.getLogger("fleshout")
LINE_FORMAT = logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")
KEPT_LINES = 30  # enough for the jobs of the last few clicks
# The libraries whose versions a bug report gives.
LIBRARIES = ("numpy", "scipy", "torch", "av", "ai_edge_litert")


class _Memory(logging.Handler):
    """Keeps the latest lines and the last traceback, for a bug report."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[str] = deque(maxlen=KEPT_LINES)
        self.traceback = ""

    def emit(self, record: logging.LogRecord) -> None:
        text = LINE_FORMAT.format(record)
        self.lines.append(text.partition("\n")[0])
        if record.exc_info:
            self.traceback = text


_memory = _Memory()


def start_remembering() -> None:
    """Keep the log's latest lines in memory, for `remembered`."""
    LOG.setLevel(logging.DEBUG)
    LOG.addHandler(_memory)


def stop_remembering() -> None:
    LOG.removeHandler(_memory)


def remembered() -> str:
    """Return the latest lines and the last traceback, as text for a bug report."""
    lines = "\n".join(_memory.lines) or "(empty)"
    return f"Log:\n{lines}\n\nLast traceback:\n{_memory.traceback or '(none)'}"


@contextmanager
def printed() -> Iterator[None]:
    """Print the log to standard error while the block runs."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(LINE_FORMAT)
    previous_level = LOG.level
    LOG.setLevel(logging.DEBUG)
    LOG.addHandler(handler)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(previous_level)


def versions() -> str:
    """Return the versions of this process's Python, of its system and of the libraries that it has loaded."""
    loaded = {name: sys.modules[name] for name in LIBRARIES if name in sys.modules}
    libraries = [f"{name} {getattr(module, '__version__', '?')}" for name, module in loaded.items()]
    return ", ".join([f"Python {platform.python_version()} on {platform.platform()}", *libraries])
