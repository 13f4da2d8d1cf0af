"""One writer at a time for a file or a folder. The system frees the lock of an owner that is killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.names import folded, short_name


@contextmanager
def owning(path: Path, wait: bool = False) -> Iterator[None]:
    """The lock is beside `path`, so that a folder can be moved or replaced under it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{short_name(folded(path.name))}.lock")
    try:
        lock = FileLock(file).acquire(blocking=wait)
    except Timeout:
        raise CSDError(f"Another command is at work in {path}. Wait for it, or choose another name.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                file.unlink()  # while it is held: filelock starts again if it wins a file that is gone


def is_any_owned_below(folder: Path) -> bool:
    return any(map(_is_held, folder.rglob(".*.lock")))


def _is_held(file: Path) -> bool:
    try:
        with FileLock(file).acquire(blocking=False):
            return False
    except Timeout:
        return True
