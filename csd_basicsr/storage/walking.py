"""Every file in a folder and its sub-folders, linked ones included."""

from collections.abc import Callable, Iterator
from pathlib import Path

from csd_basicsr.storage.names import JUNK


def files_below(
    folder: Path,
    unreadable: Callable[[Path, str], None],
    above: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """In order. Leaves out hidden files, and links that lead round in a circle."""
    above |= {folder.resolve()}
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith(JUNK))
    except OSError as error:
        unreadable(folder, str(error.strerror))
        return
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in above:
            yield from files_below(entry, unreadable, above)
