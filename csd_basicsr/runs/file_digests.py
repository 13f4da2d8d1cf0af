"""Digests of the data and the weights that a run's options name."""

from contextlib import suppress
from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.runs.lineage import DIGEST_LENGTH, digest_of
from csd_basicsr.runs.named_files import NamedFile
from csd_basicsr.storage.fingerprints import fingerprint
from csd_basicsr.storage.provenance import Content
from csd_basicsr.storage.walking import files_below
from csd_basicsr.weights import locate


def file_digest(named: NamedFile) -> str:
    """Return a digest of a file or a folder. Pictures count by their pixels, and everything else by its bytes."""
    path = Path(named.path) if named.is_pictures else locate(named.path)
    if path.is_dir():
        return _folder_digest(path)
    if path.is_file():
        return Content(path).digest[:DIGEST_LENGTH]
    return f"not on this machine: {named.path}"  # an optional set, or one on a server


def _folder_digest(folder: Path) -> str:
    """Return a digest of the pixels of a folder's images or, failing that, of the bytes of all its files."""
    with suppress(CSDError):  # a plugin's data set may hold arrays, or files that only it can read
        return fingerprint(folder)[:DIGEST_LENGTH]
    paths = files_below(folder, unreadable=lambda _folder, _problem: None)
    return digest_of([Content(path).digest for path in paths if path.is_file()])
