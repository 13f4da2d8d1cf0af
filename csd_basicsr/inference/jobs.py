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
from csd_basicsr.inference.file_lists import ListedPath
from csd_basicsr.inference.finding import Found, find_pictures, mark_if_searched
from csd_basicsr.inference.naming import (
    FileId,
    Sidecar,
    file_id,
    result_names,
    sidecar_names,
    sidecars_by_source,
    sidecars_of,
    take_free_name,
    target_format_of,
)
from csd_basicsr.inference.origin import RESULT, Origin
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import (
    BY_SUFFIX,
    REFUSAL_BY_SUFFIX,
    TARGET_SUFFIXES,
    ImageFormat,
    VideoFormat,
    format_named,
    is_video,
)
from csd_basicsr.storage.comparisons import comparison_name
from csd_basicsr.storage.provenance import Content


class JobOptions(NamedTuple):
    """What a command asks of every file. Apart from `settings`, these are flags of `basicsr enhance`."""

    settings: dict[str, object]  # all that decides a result, beside its input and its name
    min_change: float
    overwrite: bool = False
    compare: bool = False
    skip_fine: bool = False
    suffix: str | None = None  # that of --format, with its dot
    quality: int | None = None


class Remaining(NamedTuple):
    """What a job has still to write."""

    result: bool
    comparison: bool
    sidecars: list[Sidecar]  # those that have changed beside a result of this input and these settings


class Job(NamedTuple):
    """One photo or clip to enhance, and the files to make of it."""

    source: Path
    result: Path
    comparison: Path | None  # if one is asked for
    companions: Companions
    options: JobOptions
    target_format: ImageFormat | VideoFormat | None  # if one is asked for

    def origin(self) -> Origin:
        """Return what the result is to be made from: the source as it is now, and the settings."""
        return Origin(Content(self.source), self.options.settings, self.options.overwrite)

    def remaining(self, origin: Origin) -> Remaining:
        """Return what is still to be written. It is an error if something that must stay is in the way."""
        needs_result = origin.needs(self.result)
        needs_comparison = self.comparison is not None and origin.needs(self.comparison)
        if needs_result:
            return Remaining(result=True, comparison=needs_comparison, sidecars=[])
        sidecars = self.companions.changed_sidecars()
        return Remaining(result=self._gains_a_sidecar(sidecars), comparison=needs_comparison, sidecars=sidecars)

    def outcome_if_done(self) -> Outcome:
        """Return the outcome of a job whose result was there already."""
        return Outcome(self.source, "done", self.result, left_out=self.companions.left_out())

    def _gains_a_sidecar(self, changed: list[Sidecar]) -> bool:
        """Say whether a photo whose result was made without a sidecar now has one.

        Such a photo is made again: it may have been turned upright, while a sidecar points into it as it was stored.
        """
        if not changed or is_video(self.source):
            return False
        record = RESULT.entries(self.result)[-1]
        if "has_sidecar" in record:
            return not record["has_sidecar"]
        return any(not sidecar.copy.exists() for sidecar in changed)  # earlier versions did not note it


@dataclass
class Plan:
    """What a command has found, split into the files that need work and those whose outcome is known already."""

    found: Found
    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)  # refused, or done before

    def add(self, job: Job) -> None:
        """Add a job, or settle it if it has nothing left to write, or if something is in its way."""
        try:
            remaining = job.remaining(job.origin())
            if remaining.result or remaining.comparison or remaining.sidecars:
                self.jobs.append(job)
            else:
                self.settled.append(job.outcome_if_done())
        except (CSDError, OSError) as error:
            self.refuse(job.source, str(error))

    def refuse(self, source: Path, problem: str) -> None:
        self.settled.append(Outcome(source, "failed", problem=problem))


@contextmanager
def new_output_folder() -> Iterator[Path]:
    """Yield the first of `enhanced`, `enhanced-2` and so on that does not exist yet.

    It is made at once, so that no other command takes it, and is removed if it stays empty.
    """
    for number in count(1):
        folder = Path("enhanced" if number == 1 else f"enhanced-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def make_plan(inputs: Sequence[Path | ListedPath], output: Path, options: JobOptions) -> Plan:
    """Find the photos and clips among the inputs, name their results, and see which of those are still to be made."""
    is_one_file = _is_one_file(output)
    found = find_pictures(inputs, output)
    plan = Plan(found)
    plan.settled.extend(refusals_among(found))
    sources = readable_among(found)

    taken_names: set[str] = set()
    if is_one_file:
        _check_one_file([each.path for each in found.inputs], output, options.suffix)
        folder = output.parent
        names = dict.fromkeys(sources, Path(output.name))
        suffix: str | None = output.suffix.lower()
    else:
        folder = output
        names = result_names(sources, options.suffix, taken_names)
        suffix = options.suffix
    results = {source: folder / name for source, name in names.items()}
    comparisons = {
        source: folder / take_free_name(comparison_name(name), taken_names) for source, name in names.items()
    }

    # A sidecar is copied with its picture, and so is not one of the files that are skipped.
    found.not_pictures -= {sidecar for source in results for sidecar in sidecars_of(source)}
    input_sidecars = {sidecar for source in found.pictures for sidecar in sidecars_of(source)}
    input_ids = {file_id(file) for file in (*found.pictures, *input_sidecars)}
    unasked_comparisons = {} if options.compare else comparisons

    for source, companions in _companions_by_source(results, unasked_comparisons, input_ids).items():
        result = results[source]
        comparison = comparisons[source] if options.compare else None
        target_format = target_format_of(source, suffix) if suffix in TARGET_SUFFIXES else None
        if file_id(result) in input_ids or (comparison and file_id(comparison) in input_ids):
            plan.refuse(source, "its result would overwrite an input; choose another output folder")
        else:
            plan.add(Job(source, result, comparison, companions, options, target_format))

    if plan.jobs and not is_one_file:
        mark_if_searched(output, found.inputs)
    return plan


def refusals_among(found: Found) -> list[Outcome]:
    """Return the outcomes of the inputs that are missing, or in a format that we refuse."""
    problems = list(found.problems)
    for source in found.pictures:
        if refusal := REFUSAL_BY_SUFFIX.get(source.suffix.lower()):
            problems.append((source, refusal))
    return [Outcome(source, "failed", problem=problem) for source, problem in problems]


def readable_among(found: Found) -> dict[Path, Path]:
    """Return the other photos and clips, each with its name in the output."""
    return {source: name for source, name in found.pictures.items() if source.suffix.lower() not in REFUSAL_BY_SUFFIX}


def _companions_by_source(
    results: dict[Path, Path], unasked_comparisons: dict[Path, Path], input_ids: set[FileId | None]
) -> dict[Path, Companions]:
    """Return the companions of each source's result. An unasked comparison is one that an earlier run may have left."""
    sidecars = sidecars_by_source(results)
    copies = {sidecar.copy for own_sidecars in sidecars.values() for sidecar in own_sidecars}
    results_by_stem = defaultdict(list)
    for result in results.values():
        results_by_stem[result.with_suffix("")].append(result)

    companions = {}
    for source, result in results.items():
        names = sidecar_names(result)
        if source in unasked_comparisons:
            names.append(unasked_comparisons[source])
        unused_names = [path for path in names if path not in copies and file_id(path) not in input_ids]
        namesakes = results_by_stem[result.with_suffix("")]
        companions[source] = Companions(result, sidecars[source], unused_names, namesakes)
    return companions


def _is_one_file(output: Path) -> bool:
    """Say whether the output names a file and not a folder. It is an error if it can be neither."""
    if output.is_dir():
        return False
    if output.suffix.lower() in REFUSAL_BY_SUFFIX:
        raise CSDError(
            f"The output {output} names a format that we cannot write. Choose another, such as .png, .jpg or .mp4. "
            "For a folder of this name, make it first."
        )
    if format_named(output):
        return True
    if output.exists():
        raise CSDError(f"The output {output} is a file, but must be a folder.")
    return False


def _check_one_file(inputs: Sequence[Path], output: Path, format_suffix: str | None) -> None:
    """Refuse an output file unless there is one input, which has its format or can be converted to it."""
    if len(inputs) > 1 or any(path.is_dir() for path in inputs):
        raise CSDError(f"The output {output} names one file, but there is more than one input. Name a folder.")
    output_format = format_named(output)
    if format_suffix and BY_SUFFIX[format_suffix] is not output_format:
        raise CSDError(f"The output {output} and --format {format_suffix[1:]} disagree.")
    output_suffix = output.suffix.lower()
    for source in inputs:
        needs_converting = format_named(source) not in (None, output_format)
        can_convert = output_suffix in TARGET_SUFFIXES and target_format_of(source, output_suffix) is not None
        if needs_converting and not can_convert:
            raise CSDError(f"{source} cannot be converted to {output.suffix}.")
