"""Planning what is to be done for each file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.companions import Companions
from csd_basicsr.inference.finding import Found, find_pictures, mark_if_searched
from csd_basicsr.inference.naming import (
    Sidecar,
    asked_of,
    free_name,
    identity,
    result_names,
    sidecar_names,
    sidecars_by_source,
    sidecars_of,
)
from csd_basicsr.inference.origin import RESULT, Origin
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import BY_SUFFIX, REFUSALS, TARGETS, ImageFormat, VideoFormat, format_named
from csd_basicsr.storage.comparisons import comparison_name
from csd_basicsr.storage.provenance import Content


class Request(NamedTuple):
    """What a command asks of every file."""

    settings: dict[str, object]  # all that decides a result, beside its input and its name
    overwrite: bool = False
    compare: bool = False
    skip_fine: bool = False
    suffix: str | None = None  # of another format
    quality: int | None = None


class Remaining(NamedTuple):
    """What a job has still to write."""

    result: bool
    comparison: bool
    sidecars: list[Sidecar]  # that have changed beside a result of this input and these settings


class Job(NamedTuple):
    source: Path
    result: Path
    comparison: Path | None
    companions: Companions
    request: Request
    format: ImageFormat | VideoFormat | None  # if one is asked for

    def origin(self) -> Origin:
        return Origin(Content(self.source), self.request.settings, self.request.overwrite)

    def remaining(self, origin: Origin) -> Remaining:
        """It is an error if something that must stay is in the way."""
        needs_result = origin.needs(self.result)
        needs_comparison = self.comparison is not None and origin.needs(self.comparison)
        if needs_result:
            return Remaining(True, needs_comparison, [])
        sidecars = self.companions.changed_sidecars()
        return Remaining(self._gains_a_sidecar(sidecars), needs_comparison, sidecars)

    def done(self) -> Outcome:
        return Outcome(self.source, "done", self.result, left_out=self.companions.left_out())

    def _gains_a_sidecar(self, changed: list[Sidecar]) -> bool:
        """Such a photo is made again: it may have been turned upright, while a sidecar points into it as stored."""
        if not changed or isinstance(format_named(self.source), VideoFormat):
            return False
        is_missing = any(not sidecar.copy.exists() for sidecar in changed)
        had_one = RESULT.entries(self.result)[-1].get("has_sidecar", not is_missing)  # earlier versions did not note it
        return not had_one


@dataclass
class Plan:
    found: Found
    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)  # refused, or done before

    def add(self, job: Job) -> None:
        try:
            if any(job.remaining(job.origin())):
                self.jobs.append(job)
            else:
                self.settled.append(job.done())
        except (CSDError, OSError) as error:
            self.refuse(job.source, str(error))

    def refuse(self, source: Path, problem: str) -> None:
        self.settled.append(Outcome(source, "failed", problem=problem))


@contextmanager
def new_folder() -> Iterator[Path]:
    """Made at once, so that no other command takes it, and removed if it stays empty."""
    for number in count(1):
        with suppress(FileExistsError):
            (folder := Path("enhanced" if number == 1 else f"enhanced-{number}")).mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def make_plan(inputs: Sequence[Path], output: Path, request: Request) -> Plan:
    is_one_file = _is_one_file(output)
    found = find_pictures(inputs, output)
    plan = Plan(found)
    for path, problem in found.problems:
        plan.refuse(path, problem)
    sources = {}
    for source, name in found.pictures.items():
        if refusal := REFUSALS.get(source.suffix.lower()):
            plan.refuse(source, refusal)
        else:
            sources[source] = name

    taken: set[str] = set()
    if is_one_file:
        _check_one_file([each.path for each in found.inputs], output, request.suffix)
        folder, names, suffix = output.parent, dict.fromkeys(sources, Path(output.name)), output.suffix.lower()
    else:
        folder, names, suffix = output, result_names(sources, request.suffix, taken), request.suffix or ""
    results = {source: folder / name for source, name in names.items()}
    comparisons = {source: folder / free_name(comparison_name(name), taken) for source, name in names.items()}

    sidecars = {sidecar for source in found.pictures for sidecar in sidecars_of(source)}
    found.not_pictures -= {sidecar for source in results for sidecar in sidecars_of(source)}
    originals = {identity(file) for file in (*found.pictures, *sidecars)}
    for source, companions in _companions(results, {} if request.compare else comparisons, originals).items():
        comparison = comparisons[source] if request.compare else None
        asked = asked_of(source, suffix) if suffix in TARGETS else None
        if any(path and identity(path) in originals for path in (results[source], comparison)):
            plan.refuse(source, "its result would overwrite an input; choose another output folder")
        else:
            plan.add(Job(source, results[source], comparison, companions, request, asked))

    if plan.jobs and not is_one_file:
        mark_if_searched(output, found.inputs)
    return plan


def _companions(
    results: dict[Path, Path], unasked_comparisons: dict[Path, Path], originals: set[tuple[int, int] | None]
) -> dict[Path, Companions]:
    sidecars = sidecars_by_source(results)
    copies = {sidecar.copy for listed in sidecars.values() for sidecar in listed}
    namesakes = defaultdict(list)
    for result in results.values():
        namesakes[result.with_suffix("")].append(result)

    companions = {}
    for source, result in results.items():
        names = [*sidecar_names(result), unasked_comparisons.get(source)]
        unfilled = [path for path in names if path and path not in copies and identity(path) not in originals]
        companions[source] = Companions(result, sidecars[source], unfilled, namesakes[result.with_suffix("")])
    return companions


def _is_one_file(output: Path) -> bool:
    """Say whether the output names a file and not a folder. It is an error if it can be neither."""
    if output.is_dir():
        return False
    if output.suffix.lower() in REFUSALS:
        raise CSDError(
            f"The output {output} names a format that we cannot write. Choose another, such as .png, .jpg or .mp4. "
            "For a folder of this name, make it first."
        )
    if format_named(output):
        return True
    if output.exists():
        raise CSDError(f"The output {output} is a file, but must be a folder.")
    return False


def _check_one_file(inputs: Sequence[Path], output: Path, suffix: str | None) -> None:
    if len(inputs) > 1 or any(path.is_dir() for path in inputs):
        raise CSDError(f"The output {output} names one file, but there is more than one input. Name a folder.")
    if suffix and BY_SUFFIX[suffix] is not format_named(output):
        raise CSDError(f"The output {output} and --format {suffix[1:]} disagree.")
    for source in inputs:
        is_possible = output.suffix.lower() in TARGETS and asked_of(source, output.suffix.lower())
        if format_named(source) not in (None, format_named(output)) and not is_possible:
            raise CSDError(f"{source} cannot be converted to {output.suffix}.")
