"""How a long job tells of its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


def silent(stage: str, done: float) -> None:
    """Take progress that nobody asked for."""
