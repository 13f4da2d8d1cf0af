"""Writing a job's files, under locks that keep other commands from writing the same ones."""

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


@contextmanager
def claimed(job: Job) -> Iterator[Claim]:
    """Wait for any other command that is making the same files, and then see what is left to do."""
    any_sidecar = job.result.with_suffix(".xmp")  # one lock for those of all results that share this stem
    paths = [any_sidecar, job.result]
    if job.comparison:
        paths.append(job.comparison)
    with ExitStack() as locks:
        for path in paths:
            with explained(job.result):
                locks.enter_context(owning(path, wait=True))
        yield Claim(job)


class Claim:
    """What is left to do of a job whose locks we hold. One of the `finish_` methods ends it.

    Nothing in the output changes until the result is whole. Then the earlier result's companions go, the result takes
    its name, and its own companions follow. So a kill can leave one missing, for the next run to add, but none wrong.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.origin = job.origin()
        remaining = job.remaining(self.origin)
        self.needs_result = remaining.result
        self.needs_comparison = remaining.comparison
        self.comparison: bytes | None = None  # for whoever enhances the job to fill in, if it is needed

        sidecars = remaining.sidecars
        self._outdated: list[Path] = []
        if job.options.overwrite or not self.origin.has_made(job.result):
            sidecars = job.companions.sidecars_for_new_result(self.origin)
            self._outdated = job.companions.outdated(self.origin)
        self._sidecar_origins = {sidecar.copy: sidecar_origin(sidecar, overwrite=True) for sidecar in sidecars}
        self._sidecar_contents = {sidecar.copy: sidecar.source.read_bytes() for sidecar in sidecars}

    @contextmanager
    def writing_result(self) -> Iterator[BinaryIO]:
        """Yield a file that takes the result's name if the block ends without an error."""
        has_sidecar = bool(self.job.companions.sidecars)
        with self.origin.writing(self.job.result, {"role": "result", "has_sidecar": has_sidecar}) as file:
            yield file
            if earlier := self._earlier_companions():
                # Whatever could still fail the result must do so before these go.
                make_durable(file)
                self.origin.check_again(self.job.result)
                _remove(earlier)

    def finish_unchanged(self, change: float) -> Outcome:
        """Finish the job of a file that is fine as it is: copy it, or leave it out if the command asks for that."""
        if self.job.options.skip_fine:
            self._leave_out()
            return Outcome(self.job.source, "fine", result=None, change=change)
        if self.needs_result:
            with self.writing_result() as file, self.job.source.open("rb") as source:
                shutil.copyfileobj(source, file)
        return self.finish_written(change, is_fine=True)

    def finish_written(self, change: float, is_fine: bool, left_out: Collection[str] = ()) -> Outcome:
        """Finish a job whose result is in place. `left_out` names what the input has, and the result lacks."""
        self._write_companions()
        return Outcome(self.job.source, "fine" if is_fine else "brightened", self.job.result, change, left_out)

    def finish_done_before(self) -> Outcome:
        """Finish a job that needs neither a result nor a comparison."""
        self._write_companions()
        return self.job.outcome_if_done()

    def _leave_out(self) -> None:
        """Write no result, and remove an earlier one under its name unless that is of the same input and settings."""
        _remove(self._earlier_companions())
        if not self.origin.has_made(self.job.result):
            RESULT.remove(self.job.result)
            _remove(self.job.companions.orphans())
            self._sidecar_origins.clear()
        self._write_companions()

    def _earlier_companions(self) -> list[Path]:
        """Return the companions that must go before the result changes: outdated ones, and those to be replaced."""
        to_write = self._sidecar_origins.copy()
        if self.job.comparison:
            to_write[self.job.comparison] = self.origin
        replaced = [path for path, origin in to_write.items() if path.exists() and not origin.has_made(path)]
        return self._outdated + replaced

    def _write_companions(self) -> None:
        for path, origin in self._sidecar_origins.items():
            with origin.writing(path, {"role": "sidecar"}, private_as=[self.job.source]) as file:
                file.write(self._sidecar_contents[path])
        if self.job.comparison and self.comparison:
            with self.origin.writing(self.job.comparison, {"role": "comparison"}) as file:
                file.write(self.comparison)


def _remove(paths: list[Path]) -> None:
    for path in paths:
        RESULT.remove(path)
