"""Finding the files to enhance, and giving each an output that is nobody else's."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import REFUSALS, format_named
from csd_basicsr.storage.names import JUNK, folded

RESULTS_MARKER = ".csd_results"  # in an output folder that lies inside an input folder


class Job(NamedTuple):
    source: Path
    result: Path | None  # None where it exists already
    comparison: Path | None = None


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    refused: list[tuple[Path, str]] = field(default_factory=list)
    done_before: int = 0
    not_pictures: int = 0


def new_folder() -> Path:
    folders = (Path("enhanced" if number == 1 else f"enhanced-{number}") for number in count(1))
    return next(folder for folder in folders if not os.path.lexists(folder))


def make_plan(inputs: Sequence[Path], output: Path, overwrite: bool, compare: bool) -> Plan:
    if output.exists() and not output.is_dir():
        raise CSDError(f"The output {output} is a file, but must be a folder.")
    plan = Plan()
    found = dict(_pictures(inputs, plan))
    originals = {_identity(source) for source in found}
    sources = {}
    for source, name in found.items():
        if refusal := REFUSALS.get(source.suffix.lower()):
            plan.refused.append((source, refusal))
        else:
            sources[source] = name

    taken: set[str] = set()
    names = {source: _claim(name, taken) for source, name in _told_apart(sources).items()}
    for source, name in names.items():
        targets = [output / name]
        if compare:
            targets.append(output / _claim(Path(f"{name}.compare.jpg"), taken))
        existing = {target: identity for target in targets if (identity := _identity(target))}
        wanted = [target if overwrite or target not in existing else None for target in targets]
        if originals.intersection(existing.values()):
            plan.refused.append((source, "its result would overwrite an input; choose another output folder"))
        elif any(wanted):
            plan.jobs.append(Job(source, *wanted))
        else:
            plan.done_before += 1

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
            plan.refused.append((given, "there is no such file or folder"))
            continue
        prefix = Path(given.resolve().name if len(inputs) > 1 else "")
        for file in _files_below(given, plan, frozenset()) if given.is_dir() else [given]:
            suffix, place = file.suffix.lower(), file.parent.resolve() / file.name
            if not (format_named(file) or suffix in REFUSALS):
                plan.not_pictures += 1
            elif not _identity(file):
                plan.refused.append((file, "it is a broken link, or not a regular file"))
            elif place not in seen:
                seen.add(place)
                yield file, prefix / file.relative_to(given) if given.is_dir() else Path(file.name)


def _files_below(folder: Path, plan: Plan, above: frozenset[Path]) -> Iterator[Path]:
    """Leaves out hidden files, earlier results, and links that lead round in a circle."""
    above |= {folder.resolve()}
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith(JUNK))
    except OSError as error:
        plan.refused.append((folder, str(error.strerror)))
        return
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in above and not _identity(entry / RESULTS_MARKER):
            yield from _files_below(entry, plan, above)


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
