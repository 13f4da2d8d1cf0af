"""Warning early that a run is too long for a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from threading import Timer

from basicsr.utils import get_root_logger

from csd_basicsr.host.sampler import IterationSampler

WATCHED_SECONDS = 20  # the forecast is made from this much training
MOST_HOURS = 4  # a longer run gets the warning


@contextmanager
def forecasting(sampler: IterationSampler, done: Callable[[], int], network_type: str) -> Iterator[None]:
    """Warn once if the run will take too long. `done` returns how many iterations have finished.

    This runs on a timer, since one iteration of the paper's recipe can take longer than a minute.
    """

    def warn() -> None:
        # Counting the iteration under way as finished errs towards too short a forecast.
        share_done = sampler.pixels_until(done() + 1) / sampler.pixels_until(sampler.iterations.stop)
        hours = WATCHED_SECONDS / share_done / 3600
        if hours > MOST_HOURS:
            pace = f"At this pace the run takes {hours:,.0f} hours or more on this CPU."
            get_root_logger().warning(f"{pace} {_remedy(network_type)}")

    timer = Timer(WATCHED_SECONDS, warn)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _remedy(network_type: str) -> str:
    """Return a sentence that names our quick recipe for this network, or else any quick recipe."""
    network = network_type.lower()
    for name in (f"train_{network}_lol_quick.yml", f"train_{network}_quick.yml"):
        if (files("csd_basicsr.options") / name).is_file():
            return f"options/{name} is our recipe for a CPU."
    return "Use a GPU, or a recipe for a CPU, such as options/train_litecsdnet_lol_quick.yml."
