"""Working through many files: several small photos at a time, and large ones and clips alone."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Protocol

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.claims import claimed
from csd_basicsr.inference.enhance_image import enhance_image
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.jobs import Job
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import VideoFormat, format_named, is_video
from csd_basicsr.media.frames import MOST_PIXELS, TooLargeError
from csd_basicsr.tuning.allocator import release_freed_memory
from csd_basicsr.tuning.machine import cpu_threads, limit_threads, limit_torch

MOST_PHOTO_WORKERS = 4
SHARED_PIXELS = 26_000_000  # in all the photos that are open at once


class HasSource(Protocol):
    @property
    def source(self) -> Path: ...


type Work[Task, Result] = Callable[[Task, int], Result]  # it gets a task, and the most pixels that it may open


def run_jobs(enhancer: Enhancer, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Do the jobs, and yield what became of each."""
    return run_tasks(partial(_run_job, enhancer), jobs)


def _run_job(enhancer: Enhancer, job: Job, pixel_limit: int) -> Outcome:
    with claimed(job) as claim:
        if not (claim.needs_result or claim.needs_comparison):
            return claim.finish_done_before()
        source_format = format_named(job.source)
        if isinstance(source_format, VideoFormat):
            from csd_basicsr.inference.enhance_video import enhance_video  # PyAV is slow to import

            return enhance_video(enhancer, claim, source_format)
        return enhance_image(enhancer, claim, pixel_limit)


def run_tasks[Task: HasSource, Result](work: Work[Task, Result], tasks: Sequence[Task]) -> Iterator[Result | Outcome]:
    """Yield the result of the work on each file. One that fails gives an `Outcome`, and does not stop the others."""
    clips = [task for task in tasks if is_video(task.source)]
    photos = [task for task in tasks if not is_video(task.source)]
    workers = min(len(photos), cpu_threads(), MOST_PHOTO_WORKERS)
    if workers > 1:
        too_large = yield from _run_in_parallel(work, photos, workers)
        one_by_one = clips + too_large
    else:
        one_by_one = photos + clips
    for task in one_by_one:
        release_freed_memory()
        yield _attempt(work, task, MOST_PIXELS)


def _run_in_parallel[Task: HasSource, Result](
    work: Work[Task, Result], photos: list[Task], workers: int
) -> Generator[Result | Outcome, None, list[Task]]:
    """Yield the results for the photos that fit a worker's share of the memory, and return the other photos.

    Codecs use one core, so whole photos side by side are faster than one photo on every core.
    """
    threads = cpu_threads()
    too_large = []
    pool = ThreadPoolExecutor(workers, initializer=limit_threads, initargs=(threads // workers,))
    try:
        futures = [pool.submit(_attempt, work, task, SHARED_PIXELS // workers) for task in photos]
        for task, future in zip(photos, futures, strict=True):
            if isinstance(future.exception(), TooLargeError):
                too_large.append(task)
            else:
                yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
        limit_torch(threads)  # a worker's limit would hold for new threads too
    return too_large


def _attempt[Task: HasSource, Result](work: Work[Task, Result], task: Task, pixel_limit: int) -> Result | Outcome:
    """Do one task, and return any error as its outcome. Only a photo that is too large to share the memory raises."""
    try:
        return work(task, pixel_limit)
    except Exception as error:  # codecs raise all sorts, and one file must not stop the rest
        if isinstance(error, TooLargeError) and pixel_limit < MOST_PIXELS:
            raise  # it must wait until no other is open
        return Outcome(task.source, "failed", problem=_explanation(error))


def _explanation(error: Exception) -> str:
    """Return what to tell the user about a file that failed."""
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    if system_message := getattr(error, "strerror", None):
        return system_message
    return str(error) if isinstance(error, CSDError | OSError) else repr(error)
