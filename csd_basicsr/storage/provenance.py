"""What we wrote, and what it was made from, in a hidden folder beside it.

A file's record has a line of JSON for each file that we have written under its name. Lines are only added, and
before the file takes the name, so whatever a kill leaves there is accounted for. `ownership.py` has the rule that
rests on these records.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

from csd_basicsr.storage.names import short_name

RECORDS = ".csd_records"
RECORD_FORMAT = 1


class FileSignature(TypedDict):
    """What a file is recognised by: the digest of its bytes, and a stamp that saves computing that again."""

    sha256: str
    stamp: list[int] | None  # its inode, size and times; None until the file has taken its name


class Details(TypedDict, total=False):
    """What `enhance` notes about a file. Earlier versions noted only the first two."""

    input: FileSignature
    settings: dict[str, object]
    role: Literal["result", "comparison", "sidecar"]
    has_sidecar: bool


class RecordEntry(Details):
    """One line of a record."""

    format: int
    kind: str
    result: FileSignature


class Content:
    """A file as it is now. While its stamp is the recorded one, it need not be read to be recognised."""

    def __init__(self, path: Path) -> None:
        self.path = path
        status = path.stat()
        self.modified_ns = status.st_mtime_ns
        self.stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the file, which is read at the first use."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def signature(self) -> FileSignature:
        """Return the signature by which the file can be recognised later."""
        return {"sha256": self.digest, "stamp": self.stamp}

    def is_among(self, signatures: Sequence[FileSignature]) -> bool:
        """Say whether the file has the bytes of one of these."""
        digests = {known["sha256"] for known in signatures}
        return bool(digests) and self._digest_given(signatures) in digests

    def matching(self, entries: Sequence[RecordEntry], side: Literal["input", "result"]) -> list[RecordEntry]:
        """Return the entries whose input, or whose result, had these bytes."""
        if not entries:
            return []
        digest = self._digest_given([entry[side] for entry in entries])
        return [entry for entry in entries if entry[side]["sha256"] == digest]

    def _digest_given(self, signatures: Sequence[FileSignature]) -> str:
        """Return the file's digest: from a signature that has its stamp, or else by reading it."""
        for known in signatures:
            if known["stamp"] == self.stamp:
                return known["sha256"]
        return self.digest


def read_record(path: Path) -> list[RecordEntry]:
    """Return an entry for everything that we have written under this name, oldest first."""
    record = _record_of(path)
    if not record.exists():
        return []
    entries = []
    for line in record.read_bytes().splitlines():
        with suppress(ValueError):  # a full disk can cut a line short
            # At first only the results of `enhance` had records, so those name no kind.
            entries.append({"kind": "result"} | json.loads(line))
    return [entry for entry in entries if entry["format"] == RECORD_FORMAT]


def add_to_record(path: Path, entry: RecordEntry) -> None:
    """Append an entry to the record of a file."""
    record = _record_of(path)
    record.parent.mkdir(exist_ok=True)
    with record.open("a") as file:
        file.write(f"\n{json.dumps(entry)}")  # the line break comes first, in case the last line was cut short


def remove_record(path: Path) -> None:
    _record_of(path).unlink(missing_ok=True)


def _record_of(path: Path) -> Path:
    return path.with_name(RECORDS) / f"{short_name(path.name)}.jsonl"
