"""The errors that users see."""


class FleshoutError(Exception):
    """Bad input or a failed solve. The message is one plain sentence: the cause, and the way out."""


class WorkerError(FleshoutError):
    """The solver's process could not start or did not survive, through no fault of the input."""

    log = ""  # what the process wrote to standard error
