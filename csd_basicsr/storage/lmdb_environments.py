"""The LMDBs that this process has open for reading.

lmdb refuses to open a file twice in a process, or again in a forked one, whichever path or hard link leads to it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import lmdb

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.lmdb_records import RESTORE

type FileIdentity = tuple[int, int] | Path  # the device and the inode, or the path where there are none


class Opened(NamedTuple):
    """An open LMDB, and which file it is."""

    identity: FileIdentity
    environment: lmdb.Environment


_OPENED: dict[Path, Opened] = {}


def environment_of(database: Path) -> lmdb.Environment:
    """Return the environment for a resolved path, which is opened at the first call."""
    if database not in _OPENED:
        identity = _identity(database)
        opened = _opened_as(identity)  # perhaps under another path
        if opened is None:
            opened = Opened(identity, _open(database))
        _OPENED[database] = opened
    return _OPENED[database].environment


@contextmanager
def value_in(database: Path, key: str) -> Iterator[memoryview]:
    """Lend a value where it lies in the memory map, for the length of the block."""
    try:
        with environment_of(database).begin(buffers=True) as transaction:
            value = transaction.get(key.encode())
            if value is None:
                raise CSDError(f"The LMDB {database} has no key {key!r}, so it is damaged or incomplete.")
            yield value
    except lmdb.Error as error:
        raise _damaged(database, error) from error


def has_key(database: Path, key: str) -> bool:
    """Look a key up without reading its value."""
    try:
        with environment_of(database).begin() as transaction:
            return bool(transaction.cursor().set_key(key.encode()))
    except lmdb.Error as error:
        raise _damaged(database, error) from error


def close_if_replaced(database: Path) -> None:
    """Forget a database that has been prepared again since it was opened."""
    if database in _OPENED and _OPENED[database].identity != _identity(database):
        earlier = _OPENED.pop(database)
        if not _opened_as(earlier.identity):
            earlier.environment.close()


def used_bytes(environment: lmdb.Environment) -> int:
    """Return how much of the file the database's pages take."""
    pages = environment.info()["last_pgno"] + 1
    return pages * environment.stat()["psize"]


def _damaged(database: Path, error: lmdb.Error) -> CSDError:
    return CSDError(f"The LMDB {database} is damaged ({error}). {RESTORE}")


def _opened_as(identity: FileIdentity) -> Opened | None:
    return next((opened for opened in _OPENED.values() if opened.identity == identity), None)


def _identity(database: Path) -> FileIdentity:
    status = (database / "data.mdb").stat()
    return (status.st_dev, status.st_ino) if status.st_ino else database  # some drives on Windows have no inodes


def _open(database: Path) -> lmdb.Environment:
    """Open an LMDB for reading, and refuse one that is damaged or cut off."""
    try:
        # Unlike BasicSR we read ahead: an image spans hundreds of pages, which would leave the disk one by one.
        environment = lmdb.open(str(database), readonly=True, lock=False, readahead=True)
    except (lmdb.InvalidError, lmdb.CorruptedError) as error:
        raise _damaged(database, error) from error
    except lmdb.Error as error:
        raise CSDError(f"Cannot open the LMDB {error}") from error
    # Reading past the end of a half-copied file would kill the process with a bus error.
    if (database / "data.mdb").stat().st_size < used_bytes(environment):
        environment.close()
        raise CSDError(f"The LMDB {database} is cut off. {RESTORE}")
    return environment
