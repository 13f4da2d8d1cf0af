"""Finding the files to enhance, and giving each an output that is nobody else's."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import REFUSALS, format_named
from csd_basicsr.storage.names import folded
from csd_basicsr.storage.provenance import Content, Origin
from csd_basicsr.storage.walking import files_below

RESULTS_MARKER = ".csd_results"  # in an output folder that lies inside an input folder


class Job(NamedTuple):
    source: Path
    targets: list[Path]  # the result, and perhaps a comparison
    settings: dict[str, Any]  # all else that decides the result
    overwrite: bool

    def origin(self) -> Origin:
        return Origin(Content(self.source), self.settings, self.overwrite)


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    refused: list[tuple[Path, str]] = field(default_factory=list)
    done_before: int = 0
    not_pictures: int = 0

    def add(self, job: Job) -> None:
        try:
            needed = list(map(job.origin().needs, job.targets))
        except (CSDError, OSError) as error:
            self.refuse(job.source, str(error))
        else:
            self.jobs += [job] if any(needed) else []
            self.done_before += not any(needed)

    def refuse(self, source: Path, problem: str) -> None:
        self.refused.append((source, problem))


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


def make_plan(inputs: Sequence[Path], output: Path, settings: dict[str, Any], overwrite: bool, compare: bool) -> Plan:
    if output.exists() and not output.is_dir():
        raise CSDError(f"The output {output} is a file, but must be a folder.")
    plan = Plan()
    found = dict(_pictures(inputs, plan))
    originals = {_identity(source) for source in found}
    sources = {}
    for source, name in found.items():
        if refusal := REFUSALS.get(source.suffix.lower()):
            plan.refuse(source, refusal)
        else:
            sources[source] = name

    taken: set[str] = set()
    names = {source: _claim(name, taken) for source, name in _told_apart(sources).items()}
    for source, name in names.items():
        targets = [output / name]
        if compare:
            targets.append(output / _claim(Path(f"{name}.compare.jpg"), taken))
        if originals.intersection(map(_identity, targets)):
            plan.refuse(source, "its result would overwrite an input; choose another output folder")
        else:
            plan.add(Job(source, targets, settings, overwrite))

    is_nested = any(folder.resolve() in output.resolve().parents for folder in inputs)
    if plan.jobs and is_nested and not any(output.resolve() in source.resolve().parents for source in found):
        output.mkdir(parents=True, exist_ok=True)
        (output / RESULTS_MARKER).touch()
    return plan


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
                plan.not_pictures += 1
            elif not _identity(file):
                plan.refuse(file, "it is a broken link, or not a regular file")
            elif place not in seen:
                seen.add(place)
                yield file, prefix / file.relative_to(given) if given.is_dir() else Path(file.name)


def _holds_no_results(folder: Path) -> bool:
    return not _identity(folder / RESULTS_MARKER)


def _told_apart(names: dict[Path, Path]) -> dict[Path, Path]:
    """Files that would share a name keep as much of their own paths as tells them apart."""
    sharing = defaultdict(list)
    for source, name in names.items():
        sharing[name].append(source)
    for sources in sharing.values():
        if len(sources) > 1:
            places = [source.parent.resolve() for source in sources]
            for source, place in zip(sources, places, strict=True):
                names[source] = place.relative_to(os.path.commonpath(places)) / source.name
    return names


def _claim(name: Path, taken: set[str]) -> Path:
    """The name, with a number if some file system would take it for one that is taken."""
    candidates = (name if number == 1 else name.with_stem(f"{name.stem}-{number}") for number in count(1))
    free = next(candidate for candidate in candidates if folded(str(candidate)) not in taken)
    taken.add(folded(str(free)))
    return free


def _identity(file: Path) -> tuple[int, int] | None:
    """The same by every path and link that leads to a file, and None if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
