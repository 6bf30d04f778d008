"""How a long job tells of its progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished
TIMED_FROM = 1  # seconds from which a stage shows how long it has taken


def silent(stage: str, done: float) -> None:
    """Take progress that nobody asked for."""


def progress_line(stage: str, done: float, seconds: float) -> str:
    """Return a line such as "Tracking 35%, 4 s". Its clock shows that work goes on while the share stands still."""
    text = f"{stage} {done:.0%}" if done else stage
    return f"{text}, {seconds:.0f} s" if seconds >= TIMED_FROM else text
