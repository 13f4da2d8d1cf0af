"""Writing a file so that a kill, a full disk or a second command never leaves half of one."""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import short_name

READ_AND_WRITE_FOR_ALL = 0o666  # as `open` asks for, before the umask


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Lock `path`, and give a file that takes its place if the block ends without an error."""
    with explained(path), owning(path, wait=True), replacing(path) as file:
        yield file


@contextmanager
def replacing(path: Path, private_as: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """Give a hidden file that becomes `path` if the block ends without an error. The caller holds the lock of `path`.

    From the start, other users may do no more with it than with any of the files in `private_as`.
    """
    partial = path.with_name(f".{short_name(path.name)}.partial")  # repeatable, so that a new try clears a leftover
    try:
        partial.unlink(missing_ok=True)  # a leftover would keep its permissions
        with _created(partial, private_as) as file:
            yield file
            make_durable(file)
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def make_durable(file: BinaryIO) -> None:
    """Wait until all is on the disk, which is also when some file systems first say that they are full."""
    file.flush()
    os.fsync(file.fileno())


def _created(path: Path, private_as: Sequence[Path]) -> BinaryIO:
    """Create and open a file that allows other users only what all the files in `private_as` allow them."""
    originals = [original.stat() for original in private_as]
    mode = READ_AND_WRITE_FOR_ALL
    for original in originals:
        mode &= original.st_mode | stat.S_IRWXU  # a read-only original still gives a file that its owner can edit
    file = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115

    created = os.fstat(file.fileno())
    if any(original.st_gid != created.st_gid for original in originals):
        # What an original allows its own group, it does not allow this one, which gets what everybody does.
        as_everybody = (created.st_mode & stat.S_IRWXO) << 3  # the others' three bits, in the group's place
        with suppress(OSError):  # some file systems, such as FAT, have no permissions to set
            path.chmod(created.st_mode & (stat.S_IRWXU | as_everybody | stat.S_IRWXO))
    return file


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `CSDError` that names `path`, and not its hidden lock or partial file."""
    try:
        yield
    except OSError as error:
        raise CSDError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_whole(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with writing(path) as file:
        file.write(content)


def write_json(path: Path, value: object) -> None:
    """Write a value as indented JSON, whole or not at all."""
    write_whole(path, json.dumps(value, indent=2).encode())
