"""Opening a download that is a folder or a zip file, as people have it."""

import zipfile
from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.images import Location, is_image

READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD)
ENCRYPTED = 0x1  # among an entry's flag bits
LARGEST_IMAGE = 2**29  # bytes, once unpacked


def open_source(source: Path) -> Location:
    """Return the root of a folder or a zip file, and refuse a zip file whose images cannot all be read."""
    if source.is_dir():
        return source.resolve()
    if not source.exists():
        raise CSDError(f"{source} does not exist.")
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise CSDError(f"{source} is neither a folder nor a whole zip file; was its download cut off?") from error
    for entry in archive.infolist():
        entry.filename = entry.filename.replace("\\", "/")  # as some tools on Windows write them
        problem = _why_unreadable(entry) if is_image(entry.filename) else None
        if problem:
            raise CSDError(f"{entry.filename} in {source} is {problem}. Unpack the zip file, and name its folder.")
    archive.NameToInfo = {entry.filename: entry for entry in archive.infolist()}  # under the corrected names
    return zipfile.Path(archive)


def _why_unreadable(entry: zipfile.ZipInfo) -> str | None:
    if entry.flag_bits & ENCRYPTED:
        return "encrypted"
    if entry.compress_type not in READABLE:
        return "packed by a method that Python cannot read, such as Deflate64"
    if entry.file_size > LARGEST_IMAGE:
        return f"over {LARGEST_IMAGE // 2**20} MB"
    return None
