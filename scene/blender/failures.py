"""Make plain messages from the errors that Blender's operators raise."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...solver.errors import FleshoutError
from ...solver.export.completeness import SPACE_ADVICE


def cause_of(error: Exception) -> str:
    """Return the line that says why. An importer's or exporter's exception comes as the text of its traceback."""
    if "KeyboardInterrupt" in str(error):  # Ctrl+C inside an operator arrives as such text too
        raise KeyboardInterrupt from error
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location: ")]
    if not lines:
        return "Blender gave no reason"
    return lines[-1].removeprefix("Error: ").rstrip(". ")


@contextmanager
def blender_writing(name: str) -> Iterator[None]:
    """Name the file if an operator in the block fails. Blender's writers also use the temporary folder."""
    try:
        yield
    except RuntimeError as error:
        raise FleshoutError(f"{name} cannot be written ({cause_of(error)}); {SPACE_ADVICE}.") from error
