"""Every file in a folder and its sub-folders, linked ones included."""

from collections.abc import Callable, Iterator
from pathlib import Path

from csd_basicsr.storage.names import JUNK


def files_below(
    folder: Path,
    unreadable: Callable[[Path, str], None],
    above: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """Yield the files in the order of their paths, without hidden ones and links that lead round in a circle.

    `unreadable` is called with each folder that cannot be listed, and the reason. `above` is for the recursion: it has
    the folders that the walk is inside.
    """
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
