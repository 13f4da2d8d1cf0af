"""A job's outputs, owned while they are made."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from csd_basicsr.inference.jobs import Job
from csd_basicsr.inference.origin import Origin
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.storage.atomic import explained
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.provenance import Content

FINE = 1.5  # a file that the model would change by fewer grey levels is better off as it is
PLAINLY_FINE = FINE / 2  # a sample that changes by less speaks for its whole picture


class Claim:
    """What is left to do of a job."""

    def __init__(self, job: Job) -> None:
        self.job, self.origin = job, job.origin()
        self.needs_result = self.origin.needs(job.targets[0])
        self.needs_comparison = any(map(self.origin.needs, job.targets[1:]))

    @contextmanager
    def result(self) -> Iterator[BinaryIO]:
        with self.origin.writing(self.job.targets[0]) as file:
            yield file
            for sidecar, target in self.job.sidecars:  # first, so that a result that is there has them
                _copy_sidecar(sidecar, target, self.job.request.overwrite)

    def comparison(self) -> AbstractContextManager[BinaryIO]:
        return self.origin.writing(self.job.targets[1])

    def as_it_is(self, change: float) -> Outcome:
        if self.job.request.skip_fine:
            return Outcome(self.job.source, "fine", None, change)
        if self.needs_result:
            with self.result() as file, self.job.source.open("rb") as source:
                shutil.copyfileobj(source, file)
        return Outcome(self.job.source, "fine", self.job.targets[0], change)

    def written(self, change: float, left_out: Collection[str], is_fine: bool = False) -> Outcome:
        return Outcome(self.job.source, "fine" if is_fine else "brightened", self.job.targets[0], change, left_out)


@contextmanager
def claimed(job: Job) -> Iterator[Claim]:
    """Wait for any other command that is making the same files, and then see what is left to do."""
    with ExitStack() as stack:
        for target in job.targets:
            with explained(target):
                stack.enter_context(owning(target, wait=True))
        yield Claim(job)


def _copy_sidecar(sidecar: Path, target: Path, overwrite: bool) -> None:
    origin = Origin(Content(sidecar), {}, overwrite)
    with owning(target, wait=True):
        if origin.needs(target):
            with origin.writing(target) as file:
                file.write(sidecar.read_bytes())
