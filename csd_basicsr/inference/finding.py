"""Finding the photos and clips among a command's inputs, without taking our own results for them."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.inference.file_lists import ListedPath
from csd_basicsr.inference.naming import file_id
from csd_basicsr.inference.origin import RESULT
from csd_basicsr.media.formats import REFUSAL_BY_SUFFIX, format_named
from csd_basicsr.storage.provenance import read_record
from csd_basicsr.storage.walking import files_below

RESULTS_MARKER = ".csd_results"  # in an output folder that lies inside a folder that was searched
WILDCARD = re.compile(r"[*?[]")


class Input(NamedTuple):
    """A file or folder that was named, or that a pattern matched."""

    path: Path
    root: Path  # where the search began: the same path, or the part of the pattern before its first wildcard
    name: Path | None = None  # a file's name in the output, if a list gives one


@dataclass
class Found:
    """The files among a command's inputs, sorted by what they are."""

    inputs: list[Input] = field(default_factory=list)  # without those that hold only our results
    pictures: dict[Path, Path] = field(default_factory=dict)  # each with its name in the output
    problems: list[tuple[Path, str]] = field(default_factory=list)
    not_pictures: set[Path] = field(default_factory=set)
    results: set[Path] = field(default_factory=set)  # ours, and so left out
    changed_results: set[Path] = field(default_factory=set)  # or other files that have taken their names


def find_pictures(given: Sequence[Path | ListedPath], output: Path) -> Found:
    """Find each file once. Among several inputs, a folder keeps its own name."""
    found = Found()
    files = {}
    for path in given:
        for match in _matches(path):
            files[match] = _files_of(match.path, found)

    ours = _our_results(files, output)
    for file in filter(_is_picture, ours):
        if RESULT.owns(file):
            found.results.add(file)
        else:
            found.changed_results.add(file)
    for each, its_files in files.items():
        has_only_our_results = bool(its_files) and ours.issuperset(its_files)
        if not has_only_our_results:
            found.inputs.append(each)

    seen = set()
    for each in found.inputs:
        is_folder = each.path.is_dir()
        prefix = Path(each.path.resolve().name if len(found.inputs) > 1 else "")
        for file in files[each]:
            location = file.parent.resolve() / file.name  # a link to a file counts as a file of its own
            if file in ours or location in seen:
                continue
            seen.add(location)
            if not _is_picture(file):
                found.not_pictures.add(file)
            elif not file_id(file):
                found.problems.append((file, "it is a broken link, or not a regular file"))
            elif is_folder:
                found.pictures[file] = prefix / file.relative_to(each.path)
            else:
                found.pictures[file] = each.name or Path(file.name)
    return found


def mark_if_searched(output: Path, inputs: Sequence[Input]) -> None:
    """Mark an output folder that a later search of these inputs would come across, whatever its own output."""
    folders_above = output.resolve().parents
    roots = {each.root for each in inputs}
    if any(root.resolve() in folders_above for root in roots):
        output.mkdir(parents=True, exist_ok=True)
        (output / RESULTS_MARKER).touch()


def _matches(given: Path | ListedPath) -> list[Input]:
    """Return what a pattern matches, or else the path itself. Windows' shells leave patterns to the program."""
    if isinstance(given, ListedPath):
        return [Input(given.path, root=given.path, name=given.name)]
    names = [] if given.exists() else glob.glob(str(given), recursive=True)  # noqa: PTH207
    if not names:
        return [Input(given, root=given)]
    plain_parts = takewhile(lambda part: not WILDCARD.search(part), given.parts)
    root = Path(*plain_parts)
    return [Input(path, root) for path in sorted(map(Path, names))]


def _files_of(path: Path, found: Found) -> list[Path]:
    """Return a file itself, or the files below a folder. What cannot be listed is added to `found.problems`."""
    if not path.exists():
        found.problems.append((path, "there is no such file or folder"))
        return []
    if path.is_dir():
        return list(files_below(path, lambda folder, problem: found.problems.append((folder, problem))))
    return [path]


def _is_picture(file: Path) -> bool:
    """Say whether the name is that of a photo or clip, even in a format that we refuse."""
    return bool(format_named(file)) or file.suffix.lower() in REFUSAL_BY_SUFFIX


def _our_results(files: dict[Input, list[Path]], output: Path) -> set[Path]:
    """Return the files that have the names of our results, and that the user cannot have meant.

    Those are in a marked folder that a search came across, or in this command's own output. A shell expands a pattern
    before we see it, so the latter count even if they are named, unless there is nothing else to enhance.
    """
    in_marked_folders = set()
    in_output = set()
    output = output.resolve()
    for each, paths in files.items():
        for file in paths:
            if _has_marker_between(each.root, file) and read_record(file):
                in_marked_folders.add(file)
            elif file.resolve().is_relative_to(output) and read_record(file):
                in_output.add(file)
    ours = in_marked_folders | in_output
    has_others = any(_is_picture(file) and file not in ours for paths in files.values() for file in paths)
    return ours if has_others else in_marked_folders


def _has_marker_between(root: Path, file: Path) -> bool:
    """Say whether a folder between a search's root and a file is marked as one of results.

    The root's own marker does not count, since whoever names a folder of results means them.
    """
    folders_between = max(len(file.parts) - len(root.parts) - 1, 0)
    return any(file_id(folder / RESULTS_MARKER) for folder in file.parents[:folders_between])
