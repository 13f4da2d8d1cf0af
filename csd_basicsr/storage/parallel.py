"""Working through many images on threads, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
from tqdm import tqdm

from csd_basicsr.errors import CSDError, listing

MOST_THREADS = 16
RESULTS_PER_THREAD = 4  # may wait in memory until they are asked for


def examine[Item, Result](
    inspect: Callable[[Item], Result], items: Sequence[Item], label: str = "Checking"
) -> list[Result]:
    """Return what `inspect` gives for each item. If it refuses some, raise one `CSDError` that lists them all."""

    def attempt(item: Item) -> Result | CSDError:
        try:
            return inspect(item)
        except CSDError as error:
            return CSDError(str(error))  # without its traceback, which would keep the pixels in memory

    results: list[Result] = []
    problems: list[str] = []
    for outcome in in_parallel(attempt, items, label):
        if isinstance(outcome, CSDError):
            problems.append(str(outcome))
        else:
            results.append(outcome)
    if problems:
        distinct = list(dict.fromkeys(problems))  # several pairs may share one bad reference
        raise CSDError(listing("These images cannot be used:", distinct))
    return results


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """Yield what `work` gives for each item, in order, while holding only a few results in memory."""
    threads = min(cv2.getNumThreads(), MOST_THREADS)
    progress = tqdm(desc=label, total=len(items), unit="image", delay=0.5, disable=None)  # only on a terminal
    with ThreadPoolExecutor(threads) as pool, progress as bar:
        for result in pool.map(work, items, buffersize=RESULTS_PER_THREAD * threads):
            bar.update()
            yield result
