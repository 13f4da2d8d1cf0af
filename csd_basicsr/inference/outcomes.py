"""What became of each file."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.atomic import explained

LOG_FORMAT = 1
LOG_START = b'{"format": '


class Outcome(NamedTuple):
    """What became of one file. The fields' names are the keys of its line in the log."""

    source: Path
    status: Literal["brightened", "fine", "done", "failed"]  # done by an earlier command, or another one
    result: Path | None = None
    change: float | None = None  # in grey levels, on average
    left_out: Collection[str] = ()  # the names of what the input has, and the result lacks
    problem: str | None = None  # why it failed


class Tally:
    """Counts outcomes, and adds a line of JSON for each to `log`."""

    def __init__(self, log: Path | None) -> None:
        self.log = log
        self.statuses: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        if log:
            _prepare_log(log)

    def add(self, outcome: Outcome) -> None:
        self.statuses[outcome.status] += 1
        self.left_out.update(outcome.left_out)
        if self.log:
            line = {"format": LOG_FORMAT, **outcome._asdict(), "left_out": sorted(outcome.left_out)}
            with self.log.open("a") as file:  # one write, so that commands can share a log
                file.write(f"{json.dumps(line, default=str)}\n")


def _prepare_log(log: Path) -> None:
    """Make the log if there is none, and refuse a file of its name that holds something else."""
    with explained(log):
        log.parent.mkdir(parents=True, exist_ok=True)
    with explained(log), log.open("a+b") as file:
        file.seek(0)
        if file.read(len(LOG_START)) not in (b"", LOG_START):
            raise CSDError(f"{log} exists, and is not a log of ours. Choose another name.")
