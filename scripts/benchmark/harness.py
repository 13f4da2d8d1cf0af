"""Running the sides of a comparison in turn, each in a process of its own."""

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

Work = Callable[[], object]
Side = Callable[[], Work]  # sets up, untimed, and returns what is timed
PAUSE = 0.1  # lets the other side's threads stop spinning
LONG_ENOUGH = 20  # seconds, after which warming up makes no difference
_work: list[Work] = []


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def compare(sides: Sequence[Side], rounds: int, seconds: float, quiet: bool) -> list[Timing]:
    """Medians over up to `rounds` rounds, fewer if they take more than `seconds`. A short first round warms up."""
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in sides]
        for setting_up in [pool.submit(_set_up, side, quiet) for pool, side in zip(pools, sides, strict=True)]:
            setting_up.result()

        def one_round() -> list[Timing]:
            return [pool.submit(_time).result() for pool in pools]

        deadline, first = time.monotonic() + seconds, one_round()
        timings = [first if max(first).seconds > LONG_ENOUGH else one_round()]
        while len(timings) < rounds and time.monotonic() < deadline:
            timings.append(one_round())
    return [
        Timing(statistics.median(timing.seconds for timing in side), side[-1].megabytes)
        for side in zip(*timings, strict=True)
    ]


def paths_of(checkout: Path) -> list[str]:
    """Where to import another checkout's package from. It borrows our BasicSR, which is not under version control."""
    from csd_basicsr.plugin import BUNDLE

    return [str(checkout), str(BUNDLE)]


def in_version(checkout: Path, side: Side) -> Side:
    """The same side, with the package of another checkout."""
    return partial(_from_checkout, paths_of(checkout), pickle.dumps(side))  # unpickling imports the package


def _from_checkout(paths: list[str], side: bytes) -> Work:
    sys.path[:0] = paths
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    return pickle.loads(side)()


def _set_up(side: Side, quiet: bool) -> None:
    if quiet:
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    _work.append(side())


def _time() -> Timing:
    time.sleep(PAUSE)
    start = time.perf_counter()
    _work[0]()
    seconds = time.perf_counter() - start
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Timing(seconds, peak * 1024 / 1e6)
