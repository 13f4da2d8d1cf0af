"""Working through a plan: several small photos at a time, and large ones and clips alone."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.claims import claimed
from csd_basicsr.inference.enhance_image import enhance_image
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.jobs import Job
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import VideoFormat, format_named
from csd_basicsr.media.frames import MOST_PIXELS, TooLargeError
from csd_basicsr.tuning.allocator import release_freed_memory
from csd_basicsr.tuning.machine import cpu_threads, limit_threads, limit_torch

MOST_WORKERS = 4
SHARED_PIXELS = 26_000_000  # in all the photos that are open at once


def run_jobs(enhancer: Enhancer, jobs: Sequence[Job]) -> Iterator[Outcome]:
    alone = [job for job in jobs if _is_video(job)]
    photos, threads = [job for job in jobs if not _is_video(job)], cpu_threads()
    if (workers := min(len(photos), threads, MOST_WORKERS)) < 2:
        alone = photos + alone
    else:
        # Codecs use one core, so whole photos side by side beat one photo on every core.
        pool = ThreadPoolExecutor(workers, initializer=limit_threads, initargs=(threads // workers,))
        try:
            futures = [pool.submit(_attempt, enhancer, job, SHARED_PIXELS // workers) for job in photos]
            for job, future in zip(photos, futures, strict=True):
                if isinstance(future.exception(), TooLargeError):
                    alone.append(job)
                else:
                    yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)
            limit_torch(threads)  # a worker's limit would hold for new threads too
    for job in alone:
        release_freed_memory()
        yield _attempt(enhancer, job, MOST_PIXELS)


def _is_video(job: Job) -> bool:
    return isinstance(format_named(job.source), VideoFormat)


def _attempt(enhancer: Enhancer, job: Job, pixel_limit: int) -> Outcome:
    try:
        with claimed(job) as claim:
            if not (claim.needs_result or claim.needs_comparison):
                return claim.done_before()
            if isinstance(kind := format_named(job.source), VideoFormat):
                from csd_basicsr.inference.enhance_video import enhance_video  # PyAV is slow to import

                return enhance_video(enhancer, claim, kind)
            return enhance_image(enhancer, claim, pixel_limit)
    except MemoryError:
        problem = "there is not enough memory for it"
    except Exception as error:  # codecs raise all sorts, and one file must not stop the rest
        if isinstance(error, TooLargeError) and pixel_limit < MOST_PIXELS:
            raise  # it must wait until no other is open
        is_explained = isinstance(error, CSDError | OSError)
        problem = getattr(error, "strerror", None) or (str(error) if is_explained else repr(error))
    return Outcome(job.source, "failed", problem=problem)
