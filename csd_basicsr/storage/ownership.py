"""The one rule of ownership: a command replaces or removes only what it wrote, and nobody has changed since.

For single files, declare their `Kind` once. Check before the work, so that a refusal comes early, and then write:

    TABLE = Kind("table", is_earlier=lambda path: path.read_bytes().startswith(b"| row"))
    TABLE.check(path)
    TABLE.write(path, content)

For a folder that is written as a whole, call `record_folder` once it is built, and `check_folder_is_ours` before it
is replaced. The folder may be moved or copied in between.

Earlier versions kept no record of most files. `is_earlier` recognises those by their content, and is asked only where
there is no record. It should not accept what this version writes, or an edited copy would pass for ours.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.atomic import explained, replacing, write_json
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.provenance import (
    RECORD_FORMAT,
    Content,
    Details,
    FileSignature,
    RecordEntry,
    add_to_record,
    read_record,
    remove_record,
)

type FileTest = Callable[[Path], bool]

FOLDER_RECORD = ".csd_contents.json"
FOLDER_FORMAT = 1


def _no_file(_path: Path) -> bool:
    return False


class Kind(NamedTuple):
    """A kind of file that we write. A file of one kind never replaces one of another."""

    name: str  # in records and in messages, such as "report"
    is_earlier: FileTest = _no_file  # recognises one that a version without records wrote
    if_unknown: str = ""  # why a file that is neither recorded nor recognised stays, if there is more to say

    def entries(self, path: Path) -> list[RecordEntry]:
        """Return the lines of its record that describe the file as it is now. There are none unless it is ours."""
        if not path.is_file():
            return []
        recorded = [entry for entry in read_record(path) if entry["kind"] == self.name]
        return Content(path).matching(recorded, "result")

    def owns(self, path: Path) -> bool:
        """Say whether we wrote this file, and it is unchanged."""
        if read_record(path):
            return bool(self.entries(path))
        return path.is_file() and self.is_earlier(path)

    def check(self, path: Path, overwrite: bool = True) -> None:
        """Raise a `CSDError` if something that must stay has this name. Without `overwrite`, ours must stay too."""
        if not os.path.lexists(path):
            return
        if not self.owns(path):
            raise CSDError(f"{path} exists, and is never replaced: {self.doubt(path)}")
        if not overwrite:
            raise CSDError(f"{path} exists; --overwrite replaces it.")

    def doubt(self, path: Path) -> str:
        """Say why a file is not ours, and what the user can do."""
        if any(entry["kind"] == self.name for entry in read_record(path)):
            reason = "it was changed since we wrote it"
        else:
            reason = self.if_unknown or f"we have no record of it as our {self.name}"
        return f"{reason}. Move or delete it, or choose another output"

    def write(self, path: Path, content: bytes, private_as: Sequence[Path] = (), overwrite: bool = True) -> None:
        """Lock, check, write and record a file. It is no more public than the one that it replaces, or `private_as`."""
        with explained(path), owning(path, wait=True):
            self.check(path, overwrite)
            replaced = [path] if path.exists() else []
            with self.writing(path, private_as=[*private_as, *replaced]) as file:
                file.write(content)

    @contextmanager
    def writing(
        self,
        path: Path,
        details: Details | None = None,
        private_as: Sequence[Path] = (),
        modified_ns: int | None = None,
    ) -> Iterator[BinaryIO]:
        """Give a file that becomes `path`, with `details` in its record. The caller holds the lock of `path`."""
        with explained(path):
            with replacing(path, private_as) as file:
                yield file
                file.flush()
                if modified_ns is not None:
                    os.utime(file.name, ns=(time.time_ns(), modified_ns))
                self.check(path)  # another program may have put a file there meanwhile
                # It is recorded before it takes the name, in case of a kill, and again once its stamp is final.
                digest = Content(Path(file.name)).digest
                self._record(path, {"sha256": digest, "stamp": None}, details or {})
            self._record(path, {"sha256": digest, "stamp": Content(path).stamp}, details or {})

    def remove(self, path: Path) -> None:
        """Remove a file of ours, and its record. The caller holds the lock of `path`."""
        self.check(path)
        path.unlink(missing_ok=True)
        remove_record(path)

    def _record(self, path: Path, written: FileSignature, details: Details) -> None:
        add_to_record(path, {"format": RECORD_FORMAT, "kind": self.name, "result": written, **details})


def record_folder(folder: Path) -> None:
    """Note every file that is now in the folder as ours, in a hidden file inside it. This reads each of them once."""
    files = {name: Content(file).signature() for name, file in _files_in(folder).items()}
    write_json(folder / FOLDER_RECORD, {"format": FOLDER_FORMAT, "files": files})


def foreign_files(folder: Path, is_earlier: FileTest = _no_file, is_disposable: FileTest = _no_file) -> dict[Path, str]:
    """Return the files and links below the folder that must stay, hidden ones too, each with the reason.

    `is_earlier` is asked about each file if the folder has no record. `is_disposable` accepts the files that hold
    nothing and that others may make or change, such as an LMDB's `lock.mdb`. Both get the file's full path.
    """
    recorded = _read_folder_record(folder)
    foreign = {}
    for name, file in _files_in(folder).items():
        if file.is_symlink() or not file.is_file():
            foreign[file] = "we did not write it"
        elif is_disposable(file) or (recorded is None and is_earlier(file)):
            continue
        elif recorded is None or name not in recorded:
            foreign[file] = "we did not write it"
        elif not Content(file).is_among([recorded[name]]):
            foreign[file] = "it was changed since we wrote it"
    return foreign


def check_folder_is_ours(folder: Path, is_earlier: FileTest = _no_file, is_disposable: FileTest = _no_file) -> None:
    """Raise a `CSDError` that lists the `foreign_files`, if there are any. The folder need not exist."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise CSDError(f"{folder} exists, and is never replaced: it is not a folder of ours. Move or delete it.")
    if foreign := foreign_files(folder, is_earlier, is_disposable):
        lines = [f"{file.relative_to(folder)}: {reason}" for file, reason in foreign.items()]
        raise CSDError(listing(f"{folder} is never replaced while it holds these files. Move or delete them:", lines))


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the files and links below a folder, except its record, by their paths from it. Links are not followed."""
    found = sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {file.relative_to(folder).as_posix(): file for file in found if file != folder / FOLDER_RECORD}


def _read_folder_record(folder: Path) -> dict[str, FileSignature] | None:
    """Return the recorded files by name, or None if there is no record. One that cannot be read lists no file."""
    try:
        record = json.loads((folder / FOLDER_RECORD).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        return {}
    return record["files"] if record["format"] == FOLDER_FORMAT else {}
