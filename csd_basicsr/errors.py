"""The exceptions that the command reports as a message, without a traceback."""

import signal
from collections.abc import Sequence

MOST_LISTED = 50
SIGNAL_EXIT_BASE = 128  # a shell reports a process that a signal ended as this plus the signal's number


class CSDError(Exception):
    """Bad input, or something else that the user can put right."""


class Stopped(BaseException):
    """A signal ended the work early, and cleanly."""

    def __init__(self, signal_number: int, advice: str = "") -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}. {advice}".strip())
        self.exit_status = SIGNAL_EXIT_BASE + signal_number


def listing(heading: str, items: Sequence[str]) -> str:
    """Return a message of a heading and one indented line for each item. A long list is cut short."""
    lines = [heading, *items[:MOST_LISTED]]
    if len(items) > MOST_LISTED:
        lines.append(f"... and {len(items) - MOST_LISTED} more")
    return "\n  ".join(lines)
