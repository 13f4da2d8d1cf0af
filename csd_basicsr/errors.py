"""The exceptions that the command reports as a message, without a traceback."""

import signal
from collections.abc import Sequence

MOST_LISTED = 50


class CSDError(Exception):
    """Bad input, or something else that the user can put right."""


class Stopped(BaseException):
    """A signal ended the work early, and cleanly."""

    def __init__(self, signal_number: int, advice: str = "") -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}. {advice}".strip())
        self.exit_status = 128 + signal_number


def listing(heading: str, items: Sequence[str]) -> str:
    """A heading with one indented line for each item."""
    more = [f"... and {len(items) - MOST_LISTED} more"] if len(items) > MOST_LISTED else []
    return "\n  ".join([heading, *items[:MOST_LISTED], *more])
