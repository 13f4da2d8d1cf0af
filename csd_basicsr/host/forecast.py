"""Telling early that a run is too long for a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from threading import Timer

from basicsr.utils import get_root_logger

from csd_basicsr.host.sampler import IterationSampler

WATCHED_SECONDS, MOST_HOURS = 20, 4


@contextmanager
def forecasting(sampler: IterationSampler, done: Callable[[], int], network_type: str) -> Iterator[None]:
    """On a timer, since one iteration of the paper's recipe can take longer than a minute."""

    def warn() -> None:
        # Counting the iteration under way as finished errs towards too short a forecast.
        share = sampler.pixels_until(done() + 1) / sampler.pixels_until(sampler.iterations.stop)
        if (hours := WATCHED_SECONDS / share / 3600) > MOST_HOURS:
            pace = f"At this pace the run takes {hours:,.0f} hours or more on this CPU."
            get_root_logger().warning(f"{pace} {_remedy(network_type)}")

    timer = Timer(WATCHED_SECONDS, warn)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _remedy(network_type: str) -> str:
    for name in (f"train_{network_type.lower()}{data}_quick.yml" for data in ("_lol", "")):
        if (files("csd_basicsr.options") / name).is_file():
            return f"options/{name} is our recipe for a CPU."
    return "Use a GPU, or a recipe for a CPU, such as options/train_litecsdnet_lol_quick.yml."
