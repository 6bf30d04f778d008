"""Show how far work has come that must run in Blender itself, which draws nothing else meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..solver.runtime.progress_callback import Progress


@contextmanager
def progress_at_cursor(context: Any) -> Iterator[Progress]:
    """Yield a callback that shows the share of each stage as the mouse cursor."""
    manager = context.window_manager
    manager.progress_begin(0, 1)
    try:
        yield lambda stage, done: manager.progress_update(done)
    finally:
        manager.progress_end()
