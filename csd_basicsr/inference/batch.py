"""Working through a plan: several small photos at a time, and large ones and clips alone."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from tqdm import tqdm

from csd_basicsr.allocator import release_freed_memory
from csd_basicsr.errors import CSDError
from csd_basicsr.inference.enhancer import Enhancer
from csd_basicsr.inference.formats.photo import NeedsRoom, room
from csd_basicsr.inference.jobs import CONTAINERS, Job
from csd_basicsr.inference.photos import enhance_photo

MOST_WORKERS = 4
SHARED_PIXELS = 26_000_000  # in all the photos that are open at once


def run_jobs(enhancer: Enhancer, jobs: Sequence[Job]) -> Iterator[tuple[Job, str | None]]:
    """Each job as it ends, with what went wrong if anything did."""
    alone = [job for job in jobs if _is_clip(job)]
    photos, threads = [job for job in jobs if not _is_clip(job)], torch.get_num_threads()
    if (workers := min(len(photos), threads, MOST_WORKERS)) < 2:
        alone = photos + alone
    else:

        def start_worker() -> None:
            # Codecs use one core, so whole photos side by side beat one photo on every core.
            torch.set_num_threads(threads // workers)
            room.set(SHARED_PIXELS // workers)

        pool = ThreadPoolExecutor(workers, initializer=start_worker)
        try:
            for job, future in [(job, pool.submit(_attempt, enhancer, job)) for job in photos]:
                if (problem := future.result()) is NeedsRoom:
                    alone.append(job)
                else:
                    yield job, problem
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
    for job in alone:
        release_freed_memory()
        yield job, _attempt(enhancer, job)


def _is_clip(job: Job) -> bool:
    return job.source.suffix.lower() in CONTAINERS


def _attempt(enhancer: Enhancer, job: Job) -> Any:
    try:
        if _is_clip(job):
            _enhance_clip(enhancer, job)
        else:
            enhance_photo(enhancer, job.source, job.result, job.comparison)
    except NeedsRoom:
        return NeedsRoom
    except (MemoryError, torch.OutOfMemoryError):
        return "there is not enough memory for it"
    except Exception as error:  # codecs raise all sorts, and one file must not stop the rest
        is_explained = isinstance(error, CSDError | OSError)
        return getattr(error, "strerror", None) or (str(error) if is_explained else repr(error))
    return None


def _enhance_clip(enhancer: Enhancer, job: Job) -> None:
    from csd_basicsr.inference.video import enhance_video  # PyAV is optional

    with tqdm(unit="frame", leave=False, delay=1) as bar:

        def advance(frames: int) -> None:
            bar.total = frames or None
            bar.update()

        enhance_video(enhancer, job.source, job.result, job.comparison, advance)
