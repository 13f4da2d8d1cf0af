"""A job's outputs, owned while they are made."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from csd_basicsr.inference.jobs import Job
from csd_basicsr.storage.atomic import explained
from csd_basicsr.storage.locks import owning

Output = Callable[[], AbstractContextManager[BinaryIO]]


class Claim(NamedTuple):
    source: Path
    result: Output | None  # None where it is done already
    comparison: Output | None = None


@contextmanager
def claimed(job: Job) -> Iterator[Claim]:
    """Wait for any other command that is making the same files, and then see what is left to do."""
    with ExitStack() as stack:
        for target in job.targets:
            with explained(target):
                stack.enter_context(owning(target, wait=True))
        origin = job.origin()
        yield Claim(
            job.source, *(partial(origin.writing, each) if origin.needs(each) else None for each in job.targets)
        )
