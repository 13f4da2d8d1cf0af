"""What a file of `enhance` is made from, which decides whether the one that is there will do."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.ownership import Kind
from csd_basicsr.storage.provenance import Content, Details, read_record

# Comparisons and sidecars are of this kind too.
RESULT = Kind("result", if_unknown="it is not our result, or is from before version 0.5")


class Origin(NamedTuple):
    source: Content
    settings: dict[str, object]
    overwrite: bool

    def needs(self, path: Path) -> bool:
        """Say whether the file is still to be made. It is an error if something that must stay is in its way."""
        if not os.path.lexists(path):
            return True
        if not (ours := RESULT.entries(path)):
            raise CSDError(f"{path} exists, and is never replaced: {RESULT.doubt(path)}")
        if self.overwrite:
            return True
        if not (same_input := self.source.matching(ours, "input")):
            raise CSDError(f"{path} is the result of another input; --overwrite replaces it")
        if all(entry["settings"] != self.settings for entry in same_input):
            raise CSDError(f"{path} was made with another model or other settings; --overwrite replaces it")
        return False

    def has_made(self, path: Path) -> bool:
        """Say whether the file is ours, unchanged, and of this input and these settings."""
        return any(entry["settings"] == self.settings for entry in self.source.matching(RESULT.entries(path), "input"))

    def is_source_of(self, path: Path) -> bool:
        """Say whether we made the file from this input, even if someone has edited or deleted it since."""
        entries = RESULT.entries(path) or [entry for entry in read_record(path)[-1:] if entry["kind"] == RESULT.name]
        return bool(self.source.matching(entries, "input"))

    def check_again(self, path: Path) -> None:
        """Raise an error if another program has written the input, or the file's name, during the work."""
        self.needs(path)
        if Content(self.source.path).stamp != self.source.stamp:
            raise CSDError("it changed while it was being read")

    @contextmanager
    def writing(self, path: Path, details: Details, private_as: Sequence[Path] = ()) -> Iterator[BinaryIO]:
        """The caller holds the lock of `path`. The file gets the source's time, which is some photos' only date."""
        details = details | {"input": self.source.fingerprint(), "settings": self.settings}
        with RESULT.writing(path, details, [self.source.path, *private_as], self.source.modified_ns) as file:
            yield file
            self.check_again(path)
