"""Finding the files to enhance, and planning what is to be done for each."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.naming import asked_of, free_name, identity, result_names, sidecars_of
from csd_basicsr.inference.origin import Origin
from csd_basicsr.inference.outcomes import Outcome
from csd_basicsr.media.formats import BY_SUFFIX, REFUSALS, TARGETS, ImageFormat, VideoFormat, format_named
from csd_basicsr.storage.provenance import Content
from csd_basicsr.storage.walking import files_below

RESULTS_MARKER = ".csd_results"  # in an output folder that lies inside an input folder


class Request(NamedTuple):
    """What a command asks of every file."""

    settings: dict[str, Any]  # all that decides a result, beside its input and its name
    overwrite: bool = False
    compare: bool = False
    skip_fine: bool = False
    suffix: str | None = None  # of another format
    quality: int | None = None


class Job(NamedTuple):
    source: Path
    targets: list[Path]  # the result, and perhaps a comparison
    request: Request
    format: ImageFormat | VideoFormat | None = None  # if one is asked for
    sidecars: Sequence[tuple[Path, Path]] = ()  # each with its target

    def origin(self) -> Origin:
        return Origin(Content(self.source), self.request.settings, self.request.overwrite)


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)  # refused, or done before
    not_pictures: set[Path] = field(default_factory=set)

    def add(self, job: Job) -> None:
        try:
            if any(list(map(job.origin().needs, job.targets))):
                self.jobs.append(job)
            else:
                self.settled.append(Outcome(job.source, "done", job.targets[0]))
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


def is_one_file(output: Path) -> bool:
    return bool(format_named(output)) and not output.is_dir()


def make_plan(inputs: Sequence[Path], output: Path, request: Request) -> Plan:
    plan, inputs = Plan(), [path for given in inputs for path in _matches(given)]
    found = dict(_pictures(inputs, plan))
    originals = {identity(source) for source in found}
    sources = {}
    for source, name in found.items():
        if refusal := REFUSALS.get(source.suffix.lower()):
            plan.refuse(source, refusal)
        else:
            sources[source] = name

    taken: set[str] = set()
    if is_one_file(output):
        _check_one_file(inputs, output, request.suffix)
        output, names, suffix = output.parent, dict.fromkeys(sources, Path(output.name)), output.suffix.lower()
    elif output.exists() and not output.is_dir():
        raise CSDError(f"The output {output} is a file, but must be a folder.")
    else:
        names, suffix = result_names(sources, request.suffix, taken), request.suffix or ""

    sidecar_of: dict[str, Path] = {}
    for source, name in names.items():
        targets = [output / name]
        if request.compare:
            targets.append(output / free_name(Path(f"{name}.compare.jpg"), taken))
        sidecars = list(sidecars_of(source, targets[0], sidecar_of))
        plan.not_pictures -= {sidecar for sidecar, _ in sidecars}
        if originals.intersection(map(identity, targets)):
            plan.refuse(source, "its result would overwrite an input; choose another output folder")
        else:
            plan.add(Job(source, targets, request, asked_of(source, suffix) if suffix in TARGETS else None, sidecars))

    is_nested = any(folder.resolve() in output.resolve().parents for folder in inputs)
    if plan.jobs and is_nested and not any(output.resolve() in source.resolve().parents for source in found):
        output.mkdir(parents=True, exist_ok=True)
        (output / RESULTS_MARKER).touch()
    return plan


def _matches(given: Path) -> list[Path]:
    """Windows' shells leave patterns to the program."""
    found = [] if given.exists() else glob.glob(str(given), recursive=True)  # noqa: PTH207
    return sorted(map(Path, found)) or [given]


def _check_one_file(inputs: Sequence[Path], output: Path, suffix: str | None) -> None:
    if len(inputs) > 1 or inputs[0].is_dir():
        raise CSDError(f"The output {output} names one file, but there is more than one input. Name a folder.")
    if suffix and BY_SUFFIX[suffix] is not format_named(output):
        raise CSDError(f"The output {output} and --format {suffix[1:]} disagree.")
    is_possible = output.suffix.lower() in TARGETS and asked_of(inputs[0], output.suffix.lower())
    if format_named(inputs[0]) not in (None, format_named(output)) and not is_possible:
        raise CSDError(f"{inputs[0]} cannot be converted to {output.suffix}.")


def _pictures(inputs: Sequence[Path], plan: Plan) -> Iterator[tuple[Path, Path]]:
    """Each file once, with its name in the output. Among several inputs, a folder keeps its own name."""
    seen = set()
    for given in inputs:
        if not given.exists():
            plan.refuse(given, "there is no such file or folder")
            continue
        prefix = Path(given.resolve().name if len(inputs) > 1 else "")
        for file in files_below(given, plan.refuse, _holds_no_results) if given.is_dir() else [given]:
            suffix, place = file.suffix.lower(), file.parent.resolve() / file.name
            if not (format_named(file) or suffix in REFUSALS):
                plan.not_pictures.add(file)
            elif not identity(file):
                plan.refuse(file, "it is a broken link, or not a regular file")
            elif place not in seen:
                seen.add(place)
                yield file, prefix / file.relative_to(given) if given.is_dir() else Path(file.name)


def _holds_no_results(folder: Path) -> bool:
    return not identity(folder / RESULTS_MARKER)
