"""Writing a file so that a kill, a full disk or a second command never leaves half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import short_name


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    with explained(path), owning(path, wait=True), replacing(path) as file:
        yield file


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """For the owner of `path`: a hidden file that becomes `path` if the block ends well."""
    partial = path.with_name(f".{short_name(path.name)}.partial")  # repeatable, so that a new try clears a leftover
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Name the file that was to be written, and not one of its hidden helpers."""
    try:
        yield
    except OSError as error:
        raise CSDError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_whole(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=2).encode())
