"""Running the sides of a comparison in turn, each in a process of its own.

A side is one of the things that are compared, such as our code or a baseline.
"""

import multiprocessing
import os
import pickle
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

Work = Callable[[], object]  # what is timed
Side = Callable[[], Work]  # sets up, untimed, and returns the work

PAUSE = 0.1  # seconds; lets the other side's threads stop spinning
LONG_ENOUGH = 20  # seconds, after which warming up makes no difference
STDOUT = 1
STDERR = 2

_work: list[Work] = []  # in a side's process, its one piece of work, which stays there between rounds


class Timing(NamedTuple):
    """How long a side's work took, and the peak memory of its process."""

    seconds: float
    megabytes: float


def compare(sides: Sequence[Side], rounds: int, seconds: float, quiet: bool) -> list[Timing]:
    """Return each side's median time over up to `rounds` rounds, or fewer if those take more than `seconds`.

    The first round only warms up, unless it is long.
    """
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        processes = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in sides]
        set_ups = [process.submit(_set_up, side, quiet) for process, side in zip(processes, sides, strict=True)]
        for set_up in set_ups:
            set_up.result()

        def one_round() -> list[Timing]:
            return [process.submit(_time).result() for process in processes]

        deadline = time.monotonic() + seconds
        first_round = one_round()
        is_long = any(timing.seconds > LONG_ENOUGH for timing in first_round)
        timed_rounds = [first_round if is_long else one_round()]
        while len(timed_rounds) < rounds and time.monotonic() < deadline:
            timed_rounds.append(one_round())
    return [_summary(timings) for timings in zip(*timed_rounds, strict=True)]


def paths_of(checkout: Path) -> list[str]:
    """Return the import paths for another checkout's package. It borrows our BasicSR, which git does not hold."""
    from csd_basicsr.plugin import BUNDLE

    return [str(checkout), str(BUNDLE)]


def in_version(checkout: Path, side: Side) -> Side:
    """Return the same side, run with the package of another checkout. It may use only names that both have."""
    # The side travels pickled, since unpickling imports the package, which must wait until the paths are set.
    return partial(_from_checkout, paths_of(checkout), pickle.dumps(side))


def _summary(timings: Sequence[Timing]) -> Timing:
    """Return one side's median time, with its peak memory after the last round."""
    return Timing(statistics.median(timing.seconds for timing in timings), timings[-1].megabytes)


def _from_checkout(paths: list[str], pickled_side: bytes) -> Work:
    sys.path[:0] = paths
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    side = pickle.loads(pickled_side)
    return side()


def _set_up(side: Side, quiet: bool) -> None:
    if quiet:
        for descriptor in (STDOUT, STDERR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    _work.append(side())


def _time() -> Timing:
    time.sleep(PAUSE)
    start = time.perf_counter()
    _work[0]()
    seconds = time.perf_counter() - start
    peak_kibibytes = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Timing(seconds, peak_kibibytes * 1024 / 1e6)
