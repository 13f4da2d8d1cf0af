"""Stopping a command cleanly when it gets a signal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from csd_basicsr.errors import Stopped


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Turn SIGINT and SIGTERM into an exception, so that half-written files are removed on the way out."""
    earlier_handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        earlier_handlers[number] = signal.signal(number, _stop)
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _stop(number: int, _frame: FrameType | None) -> None:
    raise Stopped(number)
