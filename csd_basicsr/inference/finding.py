"""Finding the photos and clips among a command's inputs, without taking our own results for them."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.inference.naming import identity
from csd_basicsr.inference.origin import RESULT
from csd_basicsr.media.formats import REFUSALS, format_named
from csd_basicsr.storage.provenance import read_record
from csd_basicsr.storage.walking import files_below

RESULTS_MARKER = ".csd_results"  # in an output folder that lies inside a folder that was searched
WILDCARD = re.compile(r"[*?[]")


class Input(NamedTuple):
    """A file or folder that was named, or that a pattern matched."""

    path: Path
    root: Path  # where the search began: the same path, or the part of the pattern before its first wildcard


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)  # without those that hold only our results
    pictures: dict[Path, Path] = field(default_factory=dict)  # each with its name in the output
    problems: list[tuple[Path, str]] = field(default_factory=list)
    not_pictures: set[Path] = field(default_factory=set)
    results: set[Path] = field(default_factory=set)  # ours, and so left out
    changed_results: set[Path] = field(default_factory=set)  # or other files that have taken their names


def find_pictures(given: Sequence[Path], output: Path) -> Found:
    """Find each file once. Among several inputs, a folder keeps its own name."""
    found = Found()
    files = {each: _files_of(each.path, found) for path in given for each in _matches(path)}
    ours = _our_results(files, output)
    for file in filter(_is_picture, ours):
        (found.results if RESULT.owns(file) else found.changed_results).add(file)
    found.inputs = [each for each in files if not files[each] or not ours.issuperset(files[each])]

    seen = set()
    for each in found.inputs:
        is_folder = each.path.is_dir()
        prefix = Path(each.path.resolve().name if len(found.inputs) > 1 else "")
        for file in files[each]:
            place = file.parent.resolve() / file.name
            if file in ours or place in seen:
                continue
            seen.add(place)
            if not _is_picture(file):
                found.not_pictures.add(file)
            elif not identity(file):
                found.problems.append((file, "it is a broken link, or not a regular file"))
            else:
                found.pictures[file] = prefix / file.relative_to(each.path) if is_folder else Path(file.name)
    return found


def mark_if_searched(output: Path, inputs: Sequence[Input]) -> None:
    """Mark an output folder that a later search of these inputs would come across, whatever its own output."""
    above = output.resolve().parents
    if any(root.resolve() in above for root in {each.root for each in inputs}):
        output.mkdir(parents=True, exist_ok=True)
        (output / RESULTS_MARKER).touch()


def _matches(given: Path) -> list[Input]:
    """Windows' shells leave patterns to the program."""
    if given.exists() or not (names := glob.glob(str(given), recursive=True)):  # noqa: PTH207
        return [Input(given, given)]
    root = Path(*takewhile(lambda part: not WILDCARD.search(part), given.parts))
    return [Input(path, root) for path in sorted(map(Path, names))]


def _files_of(path: Path, found: Found) -> list[Path]:
    if not path.exists():
        found.problems.append((path, "there is no such file or folder"))
        return []
    if path.is_dir():
        return list(files_below(path, lambda folder, problem: found.problems.append((folder, problem))))
    return [path]


def _is_picture(file: Path) -> bool:
    return bool(format_named(file)) or file.suffix.lower() in REFUSALS


def _our_results(files: dict[Input, list[Path]], output: Path) -> set[Path]:
    """Return the files that have the names of our results, and that the user cannot have meant.

    Those are in a marked folder that a search came across, or in this command's own output. A shell expands a pattern
    before we see it, so the latter count even if they are named, unless there is nothing else to enhance.
    """
    come_across, in_output = set(), set()
    output = output.resolve()
    for each, paths in files.items():
        for file in paths:
            if any(_markers_between(each.root, file)) and read_record(file):
                come_across.add(file)
            elif file.resolve().is_relative_to(output) and read_record(file):
                in_output.add(file)
    ours = come_across | in_output
    has_others = any(_is_picture(file) and file not in ours for paths in files.values() for file in paths)
    return ours if has_others else come_across


def _markers_between(root: Path, file: Path) -> Iterator[Path]:
    """The root's own marker does not count, since whoever names a folder of results means them."""
    folders = file.parents[: max(len(file.parts) - len(root.parts) - 1, 0)]
    return filter(identity, (folder / RESULTS_MARKER for folder in folders))
