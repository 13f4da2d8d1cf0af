"""What a file of `enhance` is made from, which decides whether the one that is there will do."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.ownership import Kind
from csd_basicsr.storage.provenance import Content, Details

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

    @contextmanager
    def writing(self, path: Path, private_as: Sequence[Path] = ()) -> Iterator[BinaryIO]:
        """The caller holds the lock of `path`. The file gets the source's time, which is some photos' only date."""
        details: Details = {"input": self.source.fingerprint(), "settings": self.settings}
        with RESULT.writing(path, details, [self.source.path, *private_as], self.source.modified_ns) as file:
            yield file
            self.needs(path)
            if Content(self.source.path).stamp != self.source.stamp:
                raise CSDError("it changed while it was being read")
