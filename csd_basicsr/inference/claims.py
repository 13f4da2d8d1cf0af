"""A job's outputs, owned while they are made."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from csd_basicsr.inference.companions import sidecar_origin
from csd_basicsr.inference.jobs import Job
from csd_basicsr.inference.origin import RESULT
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.storage.atomic import explained, make_durable
from csd_basicsr.storage.locks import owning

FINE = 1.5  # a file that the model would change by fewer grey levels is better off as it is
PLAINLY_FINE = FINE / 2  # a sample that changes by less speaks for its whole picture


class Claim:
    """What is left to do of a job.

    Nothing in the output changes until the result is whole. Then the earlier result's companions go, the result takes
    its name, and its own companions follow. So a kill can leave one missing, for the next run to add, but none wrong.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.origin = job.origin()
        self.needs_result, self.needs_comparison, sidecars = job.remaining(self.origin)
        self.comparison: bytes | None = None  # for whoever enhances the job to fill in, if it is needed
        self._outdated: list[Path] = []
        if job.request.overwrite or not self.origin.has_made(job.result):
            sidecars = job.companions.sidecars_for_new_result(self.origin)
            self._outdated = job.companions.outdated(self.origin)
        self._sidecars = {sidecar.copy: sidecar_origin(sidecar, overwrite=True) for sidecar in sidecars}
        self._sidecar_contents = {sidecar.copy: sidecar.source.read_bytes() for sidecar in sidecars}

    @contextmanager
    def result(self) -> Iterator[BinaryIO]:
        has_sidecar = bool(self.job.companions.sidecars)
        with self.origin.writing(self.job.result, {"role": "result", "has_sidecar": has_sidecar}) as file:
            yield file
            if earlier := self._earlier_companions():
                # Whatever could still fail the result must do so before these go.
                make_durable(file)
                self.origin.check_again(self.job.result)
                _remove(earlier)

    def as_it_is(self, change: float) -> Outcome:
        """Finish the job of a file that needs nothing."""
        if self.job.request.skip_fine:
            self._leave_out()
            return Outcome(self.job.source, "fine", None, change)
        if self.needs_result:
            with self.result() as file, self.job.source.open("rb") as source:
                shutil.copyfileobj(source, file)
        return self.written(change, (), is_fine=True)

    def written(self, change: float, left_out: Collection[str], is_fine: bool = False) -> Outcome:
        """Finish a job whose result is in place."""
        self._write_companions()
        return Outcome(self.job.source, "fine" if is_fine else "brightened", self.job.result, change, left_out)

    def done_before(self) -> Outcome:
        """Finish a job that needs neither a result nor a comparison."""
        self._write_companions()
        return self.job.done()

    def _leave_out(self) -> None:
        """An earlier result under this name stays only if it is of the same input and settings."""
        _remove(self._earlier_companions())
        if not self.origin.has_made(self.job.result):
            RESULT.remove(self.job.result)
            _remove(self.job.companions.orphans())
            self._sidecars.clear()
        self._write_companions()

    def _earlier_companions(self) -> list[Path]:
        coming = dict(self._sidecars)
        if self.job.comparison:
            coming[self.job.comparison] = self.origin
        replaced = [path for path, origin in coming.items() if path.exists() and not origin.has_made(path)]
        return self._outdated + replaced

    def _write_companions(self) -> None:
        for path, origin in self._sidecars.items():
            with origin.writing(path, {"role": "sidecar"}, private_as=[self.job.source]) as file:
                file.write(self._sidecar_contents[path])
        if self.job.comparison and self.comparison:
            with self.origin.writing(self.job.comparison, {"role": "comparison"}) as file:
                file.write(self.comparison)


def _remove(paths: list[Path]) -> None:
    for path in paths:
        RESULT.remove(path)


@contextmanager
def claimed(job: Job) -> Iterator[Claim]:
    """Wait for any other command that is making the same files, and then see what is left to do."""
    any_sidecar = job.result.with_suffix(".xmp")  # one lock for those of all results that share this stem
    with ExitStack() as stack:
        for path in filter(None, (any_sidecar, job.result, job.comparison)):
            with explained(job.result):
                stack.enter_context(owning(path, wait=True))
        yield Claim(job)
