"""Giving each result and sidecar a name that is nobody else's."""

import os
import stat
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.media.formats import BY_SUFFIX, ImageFormat, VideoFormat, format_named
from csd_basicsr.storage.names import folded

type FileId = tuple[int, int]  # a device and an inode


class Sidecar(NamedTuple):
    """An XMP file beside an input, and where its copy goes beside the result."""

    source: Path
    copy: Path


def result_names(names: dict[Path, Path], suffix: str | None, taken: set[str]) -> dict[Path, Path]:
    """Return the name of each source's result in the output folder, and add it to `taken`.

    `names` has the name that each source would like. `suffix` is that of a format to convert to. The files that need
    no converting have the first right to their names.
    """
    unconverted = {}
    converted = {}
    for source, name in _told_apart(names).items():
        if suffix and target_format_of(source, suffix) not in (None, format_named(source)):
            converted[source] = name.with_suffix(suffix)
        else:
            unconverted[source] = name
    return {source: take_free_name(name, taken) for source, name in (unconverted | converted).items()}


def _told_apart(names: dict[Path, Path]) -> dict[Path, Path]:
    """Return the names, where files that would share one keep as much of their own paths as tells them apart."""
    sources_by_name = defaultdict(list)
    for source, name in names.items():
        sources_by_name[name].append(source)
    distinct = names.copy()
    for sources in sources_by_name.values():
        if len(sources) > 1:
            folders = [source.parent.resolve() for source in sources]
            common_folder = os.path.commonpath(folders)
            for source, folder in zip(sources, folders, strict=True):
                distinct[source] = folder.relative_to(common_folder) / source.name
    return distinct


def take_free_name(name: Path, taken: set[str]) -> Path:
    """Return the name, with a number if some file system would confuse it with one in `taken`, and add it to those."""
    candidate = name
    number = 1
    while folded(str(candidate)) in taken:
        number += 1
        candidate = name.with_stem(f"{name.stem}-{number}")
    taken.add(folded(str(candidate)))
    return candidate


def sidecar_names(picture: Path) -> list[Path]:
    """Return every name that a picture's sidecar may have: `a.jpg.xmp` and `a.xmp`, in either case."""
    return [picture.with_name(name + suffix) for name in (picture.name, picture.stem) for suffix in (".xmp", ".XMP")]


def sidecars_of(picture: Path) -> list[Path]:
    """Return the sidecars that a picture has, at most one of each form, and `a.jpg.xmp` first."""
    by_form: dict[str, Path] = {}
    for sidecar in sidecar_names(picture):
        if file_id(sidecar):
            by_form.setdefault(sidecar.stem, sidecar)
    return list(by_form.values())


def sidecars_by_source(results: dict[Path, Path]) -> dict[Path, list[Sidecar]]:
    """Name the copies of each source's sidecars after its result. `a.xmp` becomes `a.jpg.xmp` if it is another's."""
    originals = {source: sidecars_of(source) for source in results}

    # This has the sidecar that each name is given to. A result that has no sidecar must not seem to have its
    # namesake's, so its short name is given to none.
    holders: dict[str, Path | None] = {}
    for source, result in results.items():
        if not originals[source]:
            holders[folded(str(result.with_suffix(".xmp")))] = None

    sidecars: dict[Path, list[Sidecar]] = {source: [] for source in results}
    for source, result in results.items():
        for original in originals[source]:
            copy = _take_sidecar_name(original, source, result, holders)
            if copy and file_id(copy) != file_id(original):
                sidecars[source].append(Sidecar(original, copy))
    return sidecars


def _take_sidecar_name(original: Path, source: Path, result: Path, holders: dict[str, Path | None]) -> Path | None:
    """Return a name for a sidecar's copy that no other sidecar holds, in the original's own form if that is free."""
    has_long_form = original.stem == source.name
    stems = [result.name] if has_long_form else [result.stem, result.name]
    for stem in stems:
        copy = result.with_name(stem + original.suffix)
        holder = holders.setdefault(folded(str(copy)), original)
        if holder == original:
            return copy
    return None


def target_format_of(source: Path, suffix: str | None) -> ImageFormat | VideoFormat | None:
    """Return the format that a suffix asks of this file. One of photos asks nothing of a clip, nor the other way."""
    target = BY_SUFFIX.get(suffix or "")
    return target if type(target) is type(format_named(source)) else None


def file_id(path: Path) -> FileId | None:
    """Return what is the same by every path and link that leads to a file, or None if there is no regular file."""
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino
