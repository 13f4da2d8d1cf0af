"""Writing a file so that a kill or a full disk never leaves half of one."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from csd_basicsr.errors import CSDError


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A hidden file that becomes `path` if the block ends well."""
    # Short, since the name itself may be as long as names get, and repeatable, so that a new try clears a leftover.
    partial = path.with_name(f".{path.name[:40]}.{zlib.crc32(os.fsencode(path.name)):x}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise CSDError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with writing(path) as file:
        file.write(content)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=2).encode())
