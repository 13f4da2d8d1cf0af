"""What a file of `enhance` is made from, which decides whether an existing one is up to date."""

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
    """An input and the settings for it, to compare with the records of the files in the output."""

    source: Content
    settings: dict[str, object]
    overwrite: bool  # whether our own earlier files may be replaced

    def needs(self, path: Path) -> bool:
        """Say whether the file is still to be made. It is an error if something that must stay is in its way."""
        if not os.path.lexists(path):
            return True
        entries = RESULT.entries(path)
        if not entries:
            raise CSDError(f"{path} exists, and is never replaced: {RESULT.doubt(path)}")
        if self.overwrite:
            return True
        same_input = self.source.matching(entries, "input")
        if not same_input:
            raise CSDError(f"{path} is the result of another input; --overwrite replaces it")
        if all(entry["settings"] != self.settings for entry in same_input):
            raise CSDError(f"{path} was made with another model or other settings; --overwrite replaces it")
        return False

    def has_made(self, path: Path) -> bool:
        """Say whether the file is ours, unchanged, and of this input and these settings."""
        same_input = self.source.matching(RESULT.entries(path), "input")
        return any(entry["settings"] == self.settings for entry in same_input)

    def is_source_of(self, path: Path) -> bool:
        """Say whether we made the file from this input, even if someone has edited or deleted it since."""
        entries = RESULT.entries(path)
        if not entries:  # it is no longer as we wrote it, so the record's newest entry speaks for it
            entries = [entry for entry in read_record(path)[-1:] if entry["kind"] == RESULT.name]
        return bool(self.source.matching(entries, "input"))

    def check_again(self, path: Path) -> None:
        """Raise an error if another program has written the input, or the file's name, during the work."""
        self.needs(path)
        if Content(self.source.path).stamp != self.source.stamp:
            raise CSDError("it changed while it was being read")

    @contextmanager
    def writing(self, path: Path, details: Details, private_as: Sequence[Path] = ()) -> Iterator[BinaryIO]:
        """Yield a file that takes the name `path` once it is whole, with a record of this origin.

        The caller holds the lock of `path`. The file is no more public than the source, or than any of `private_as`.
        It gets the source's time, which is some photos' only date.
        """
        details = details | {"input": self.source.signature(), "settings": self.settings}
        with RESULT.writing(path, details, [self.source.path, *private_as], self.source.modified_ns) as file:
            yield file
            self.check_again(path)
