"""The one error that users see."""


class FleshoutError(Exception):
    """Bad input or a failed solve. The message is one plain sentence: the cause, and the way out."""
