"""Keep what Blender prints out of a command's own output."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

# File descriptors.
STANDARD_OUTPUT = 1
STANDARD_ERROR = 2


@contextmanager
def blender_chatter_hidden() -> Iterator[None]:
    """Silence standard output, to which Blender prints each save and each render sample.

    Blender's own code writes to the descriptor, and its add-ons to `sys.stdout`. Both are replaced, because on a
    Windows console `sys.stdout` fails once its descriptor is anything but the console.
    """
    sys.stdout.flush()
    with _discarded(STANDARD_OUTPUT), redirect_stdout(io.StringIO()):
        yield


@contextmanager
def blender_errors_hidden() -> Iterator[None]:
    """Silence standard error around an exporter, which prints a traceback or a line for every write that fails."""
    sys.stderr.flush()
    with _discarded(STANDARD_ERROR), redirect_stderr(io.StringIO()):
        yield


@contextmanager
def _discarded(descriptor: int) -> Iterator[None]:
    """Point the file descriptor at the null device for a while."""
    kept = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(kept, descriptor)
        os.close(kept)
