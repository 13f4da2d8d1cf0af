"""Giving each result and sidecar a name that is nobody else's."""

import os
import stat
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.media.formats import BY_SUFFIX, ImageFormat, VideoFormat, format_named
from csd_basicsr.storage.names import folded


class Sidecar(NamedTuple):
    source: Path
    copy: Path


def result_names(names: dict[Path, Path], suffix: str | None, taken: set[str]) -> dict[Path, Path]:
    """Files that are in the format already have the first right to their names."""
    names = _told_apart(names)
    changed = {source for source in names if asked_of(source, suffix) not in (None, format_named(source))}
    return {
        source: free_name(name.with_suffix(suffix) if suffix and source in changed else name, taken)
        for source, name in sorted(names.items(), key=lambda item: item[0] in changed)
    }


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


def free_name(name: Path, taken: set[str]) -> Path:
    """The name, with a number if some file system would take it for one that is taken."""
    candidates = (name if number == 1 else name.with_stem(f"{name.stem}-{number}") for number in count(1))
    free = next(candidate for candidate in candidates if folded(str(candidate)) not in taken)
    taken.add(folded(str(free)))
    return free


def sidecar_names(picture: Path) -> list[Path]:
    """Return every name that a picture's sidecar may have: `a.jpg.xmp` and `a.xmp`, in either case."""
    return [picture.with_name(name + suffix) for name in (picture.name, picture.stem) for suffix in (".xmp", ".XMP")]


def sidecars_of(picture: Path) -> list[Path]:
    """Return the sidecars that a picture has, at most one of each form, and `a.jpg.xmp` first."""
    by_form: dict[str, Path] = {}
    for sidecar in filter(identity, sidecar_names(picture)):
        by_form.setdefault(sidecar.stem, sidecar)
    return list(by_form.values())


def sidecars_by_source(results: dict[Path, Path]) -> dict[Path, list[Sidecar]]:
    """Name the copies of each source's sidecars after its result. `a.xmp` becomes `a.jpg.xmp` if it is another's."""
    originals = {source: sidecars_of(source) for source in results}
    # A result that has no sidecar must not seem to have its namesake's.
    copied_from: dict[str, Path | None] = {
        folded(str(result.with_suffix(".xmp"))): None for source, result in results.items() if not originals[source]
    }
    sidecars: dict[Path, list[Sidecar]] = {source: [] for source in results}
    for source, result in results.items():
        for original in originals[source]:
            forms = [result.name] if original.stem == source.name else [result.stem, result.name]
            for copy in (result.with_name(form + original.suffix) for form in forms):
                if copied_from.setdefault(folded(str(copy)), original) == original:
                    if identity(copy) != identity(original):
                        sidecars[source].append(Sidecar(original, copy))
                    break
    return sidecars


def asked_of(source: Path, suffix: str | None) -> ImageFormat | VideoFormat | None:
    """A format of photos is not asked of clips, nor the other way round."""
    asked = BY_SUFFIX.get(suffix or "")
    return asked if type(asked) is type(format_named(source)) else None


def identity(file: Path) -> tuple[int, int] | None:
    """The same by every path and link that leads to a file, and None if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
