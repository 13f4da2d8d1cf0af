"""Where each result came from, in a hidden folder beside it.

A result's record has a line of JSON for each file that we have written under its name. Lines are only added, and
before the file takes the name, so whatever a kill leaves there is accounted for.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.atomic import explained, replacing
from csd_basicsr.storage.names import short_name

RECORDS, FORMAT = ".csd_records", 1


class Content:
    """A file as it is now. While its stamp is the recorded one, it need not be read to be recognised."""

    def __init__(self, path: Path) -> None:
        self.path, self.stamp = path, _stamp(path)

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def matching(self, entries: list[dict[str, Any]], role: str) -> list[dict[str, Any]]:
        stamped = (entry[role]["sha256"] for entry in entries if entry[role]["stamp"] == self.stamp)
        digest = next(stamped, None)
        return [entry for entry in entries if entry[role]["sha256"] == (digest or self.digest)]


class Origin(NamedTuple):
    source: Content
    settings: dict[str, Any]
    overwrite: bool

    def needs(self, result: Path) -> bool:
        """Whether the result is still to be made. It is an error if something that must stay is in its way."""
        if not os.path.lexists(result):
            return True
        if not (result.is_file() and (ours := Content(result).matching(_entries(result), "result"))):
            raise CSDError(
                f"{result} exists, and is never replaced: it is not our result, or was changed since, or is from "
                "before version 0.5. Move or delete it, or choose another output folder"
            )
        if self.overwrite:
            return True
        if not (same_input := self.source.matching(ours, "input")):
            raise CSDError(f"{result} is the result of another input; --overwrite replaces it")
        if all(entry["settings"] != self.settings for entry in same_input):
            raise CSDError(f"{result} was made with another model or other settings; --overwrite replaces it")
        return False

    @contextmanager
    def writing(self, result: Path) -> Iterator[BinaryIO]:
        """For the owner of `result`."""
        with explained(result):
            with replacing(result) as file:
                yield file
                file.flush()
                os.utime(file.name, ns=(time.time_ns(), self.source.stamp[2]))  # for some photos, their only date
                self.needs(result)  # another program may have put a file there meanwhile
                written, source = Content(Path(file.name)), {"sha256": self.source.digest, "stamp": self.source.stamp}
                if _stamp(self.source.path) != self.source.stamp:
                    raise CSDError("it changed while it was being read")
                entry = {"format": FORMAT, "input": source, "settings": self.settings}
                _add(result, entry | {"result": {"sha256": written.digest, "stamp": None}})
            _add(result, entry | {"result": {"sha256": written.digest, "stamp": _stamp(result)}})


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _record(result: Path) -> Path:
    return result.with_name(RECORDS) / f"{short_name(result.name)}.jsonl"


def _entries(result: Path) -> list[dict[str, Any]]:
    entries = []
    for line in _record(result).read_bytes().splitlines() if _record(result).exists() else ():
        with suppress(ValueError):  # a full disk can cut a line short
            entries.append(json.loads(line))
    return [entry for entry in entries if entry["format"] == FORMAT]


def _add(result: Path, entry: dict[str, Any]) -> None:
    _record(result).parent.mkdir(exist_ok=True)
    with _record(result).open("a") as file:
        file.write(f"\n{json.dumps(entry)}")
