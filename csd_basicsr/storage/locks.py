"""One writer at a time for a file or a folder.

The system frees the lock of an owner that is killed. Lustre and some NFS mounts have no such locks, so there a marker
file names the owner. Only its own machine can tell that it was killed; elsewhere the user must remove the marker.
"""

import errno
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.names import folded, short_name

LOCK_SUFFIX = ".lock"
MARKER_SUFFIX = ".owner"
LOCK_NAME = re.compile(r"\..+\.[0-9a-f]{1,8}\.(lock|owner)")  # with the checksum that `short_name` adds
NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)
LONGEST_MARKER_WAIT = 30  # seconds; its owner may be dead, so a wait must end


@contextmanager
def owning(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock of a file or a folder for the block. If another command has it, wait or raise a `CSDError`.

    The lock is a hidden file beside `path`, so that a folder can be moved or replaced while it is held.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{short_name(folded(path.name))}{LOCK_SUFFIX}")
    with ExitStack() as held:
        try:
            _acquire(held, file, wait)
        except Timeout as timeout:
            raise _busy(f"in {path}", Path(timeout.lock_file)) from None
        yield


def check_none_owned_below(folder: Path) -> None:
    """Raise a `CSDError` if a command holds the lock of anything inside the folder."""
    lock_files = [file for file in folder.rglob(".*") if LOCK_NAME.fullmatch(file.name)]
    for file in lock_files:
        try:
            with ExitStack() as held:
                _acquire(held, file.with_suffix(LOCK_SUFFIX), wait=False)
        except Timeout as timeout:
            raise _busy(f"inside {folder}", Path(timeout.lock_file)) from None


def _acquire(held: ExitStack, file: Path, wait: bool) -> None:
    """Take a system lock, or a marker where there are none, and leave it to `held` to release it."""
    try:
        held.enter_context(FileLock(file, fallback_to_soft=False).acquire(blocking=wait))
    except OSError as error:
        if error.errno not in NO_LOCKS_HERE:
            raise
        _remove(file)
        marker = SoftFileLock(file.with_suffix(MARKER_SUFFIX))
        held.enter_context(marker.acquire(timeout=LONGEST_MARKER_WAIT if wait else 0))
    else:
        # The file is removed while it is still held. That is safe: filelock starts again if it wins one that is gone.
        held.callback(_remove, file)


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _busy(where: str, file: Path) -> CSDError:
    message = f"Another command is at work {where}. Wait for it, or choose another name."
    if file.suffix == MARKER_SUFFIX:
        message += f" If that command was killed, remove {file}"
    return CSDError(message)
