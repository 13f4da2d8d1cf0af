"""Images in folders, zip files and LMDBs, behind one interface."""

import io
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import BinaryIO
from urllib.parse import quote, unquote

import cv2
import numpy as np

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.media.bit_depth import ALL_BITS, with_all_bits
from csd_basicsr.media.formats import ImageFormat, format_named, read_frames
from csd_basicsr.media.pixels import Pixels, check_pixels, colours_of, to_float
from csd_basicsr.storage import bitmaps
from csd_basicsr.storage.lmdb_environments import close_if_replaced, environment_of, has_key, value_in
from csd_basicsr.storage.lmdb_records import RESTORE, ValueRecord, read_records
from csd_basicsr.storage.walking import files_below

Location = Path | zipfile.Path

MOST_PIXELS = 2**30  # as in OpenCV, which reads the LMDBs
BGR_AT_ANY_DEPTH = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
STORED_PNG = cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE
HEADER_BYTES = 32
META_LINE = re.compile(r"(?P<key>.+)\.\w+ \((?P<height>\d+), ?(?P<width>\d+), ?\d+\)( \d+)?")


class LmdbValue(bytes):
    """An encoded image from an LMDB. That format is BasicSR's, and means whatever OpenCV decodes."""


def decode(content: bytes) -> Pixels:
    """Upright BGR at the file's own bit depth, where BasicSR cuts 16 bits to 8. Of several frames, the first."""
    if not isinstance(content, LmdbValue):
        return _read(io.BytesIO(content))
    with suppress(cv2.error):
        if (bgr := cv2.imdecode(np.frombuffer(content, np.uint8), BGR_AT_ANY_DEPTH)) is not None:
            return _in_range(bgr)
    raise CSDError("it is cut off, damaged or not a picture")


def _read(file: BinaryIO) -> Pixels:
    pixels = _in_range(np.atleast_3d(next(read_frames(file, MOST_PIXELS)).pixels))
    return np.repeat(pixels[..., :1], 3, axis=2) if colours_of(pixels) == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def _in_range(pixels: Pixels) -> Pixels:
    check_pixels(pixels := pixels if pixels.dtype in (np.uint8, np.uint16) else to_float(pixels))
    return pixels


def encode(pixels: Pixels) -> bytes:
    """Without loss or compression, to decode several times faster."""
    if pixels.dtype == np.uint8 and pixels.nbytes < bitmaps.MOST_BYTES:
        return bitmaps.as_bitmap(pixels)
    suffix, settings = (".tiff", ()) if pixels.dtype.kind == "f" else (".png", STORED_PNG)
    return cv2.imencode(suffix, pixels, settings)[1].tobytes()


@dataclass(frozen=True)
class StoredImage(ABC):
    name: str  # unique within its folder or LMDB, and without the extension wherever that keeps it so
    path: str  # what BasicSR's backends find it by
    bits: int = field(default=ALL_BITS, kw_only=True)  # how many of 16 its set uses, once `depths.py` has decided
    record: ValueRecord | None = field(default=None, kw_only=True)  # if `prepare` stored it with one

    @abstractmethod
    def content(self) -> bytes: ...

    def first_bytes(self) -> bytes:
        return self.content()[:HEADER_BYTES]

    def pixels(self) -> Pixels:
        with self._named_in_errors():
            return with_all_bits(self._decoded(), self.bits)

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except (CSDError, OSError) as error:
            raise CSDError(f"{self} is unreadable: {error}") from error

    @contextmanager
    def viewed(self) -> Iterator[Pixels]:
        """The pixels, only to be read, and only within the block: they may be the storage's own memory.

        This is the fast way for a loader, and tests no checksum of an LMDB. Call `size` once beforehand, which does.
        """
        yield self.pixels()

    def unchecked_pixels(self) -> Pixels:
        """Return what `viewed` lends, to keep."""
        with self.viewed() as pixels:
            return pixels if pixels.flags.owndata else pixels.copy()

    def _decoded(self) -> Pixels:
        return decode(self.content())

    def size(self) -> tuple[int, int]:
        """Return the height and the width, and refuse an image that is damaged."""
        height, width, _ = self.pixels().shape
        return height, width

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class FileImage(StoredImage):
    file: Location

    def content(self) -> bytes:
        try:
            return self.file.read_bytes()
        except MemoryError, OSError:
            raise
        except Exception as error:  # each of a zip file's methods of compression has its own
            raise CSDError(str(error) or "it is cut off") from error

    def first_bytes(self) -> bytes:
        if not isinstance(self.file, Path):
            return super().first_bytes()
        with self.file.open("rb") as file:
            return file.read(HEADER_BYTES)

    def _decoded(self) -> Pixels:
        if not isinstance(self.file, Path):
            return super()._decoded()  # whole, which has zipfile test its checksum
        with self.file.open("rb") as file:  # the header first, in case it is too large
            return _read(file)


@dataclass(frozen=True)
class LmdbImage(StoredImage):
    database: Path
    key: str
    listed_size: tuple[int, int]

    def content(self) -> bytes:
        with value_in(self.database, self.key) as value:
            self._check(value)
            return LmdbValue(value)

    def first_bytes(self) -> bytes:
        with value_in(self.database, self.key) as value:
            return bytes(value[:HEADER_BYTES])

    @contextmanager
    def viewed(self) -> Iterator[Pixels]:
        with value_in(self.database, self.key) as value:
            pixels = bitmaps.pixels_within(value)
            if pixels is None:
                with self._named_in_errors():
                    pixels = with_all_bits(decode(LmdbValue(value)), self.bits)
            yield pixels

    def size(self) -> tuple[int, int]:
        with self._named_in_errors():
            if self.record:
                with value_in(self.database, self.key) as value:
                    self._check(value)
            elif not has_key(self.database, self.key):
                raise CSDError("it is in meta_info.txt, but not in the database")
        return self.listed_size

    def _check(self, value: memoryview) -> None:
        if self.record and zlib.crc32(value) != self.record.crc32:
            raise CSDError(f"it is damaged, as its checksum shows. {RESTORE}")

    def __str__(self) -> str:
        return str(self.database / self.name)


def list_images(location: Location) -> list[StoredImage]:
    """The images of a folder or an LMDB, sorted by name. Hidden files and other kinds of file are left out."""
    if not location.is_dir():
        raise CSDError(f"{location} is not a folder.")
    images = _list_lmdb(Path(str(location)).resolve()) if is_lmdb(location) else _list_files(location)
    if not images:
        raise CSDError(f"{location} holds no images in a format that we read. Sub-folders are not searched.")
    return sorted(images, key=lambda image: image.name)


def list_images_below(folder: Path) -> tuple[list[StoredImage], list[str]]:
    """The images of a folder and its sub-folders, named by their path from it, and what else is there."""
    if not folder.is_dir():
        raise CSDError(f"{folder} is not a folder.")
    others: list[str] = []
    files = list(files_below(folder, lambda inner, problem: others.append(f"{inner}: {problem}")))
    images = [
        replace(image, name=(inner.relative_to(folder) / image.name).as_posix())
        for inner in {file.parent for file in files}
        for image in _list_files(inner)
    ]
    if not images:
        return list_images(folder), []  # an LMDB, or an error that says why there are none
    others += [file.relative_to(folder).as_posix() for file in files if not is_image(file.name)]
    return sorted(images, key=lambda image: image.name), others


def is_lmdb(location: Location) -> bool:
    return (location / "data.mdb").is_file()


def is_image(file_name: str) -> bool:
    return isinstance(format_named(file_name), ImageFormat) and not file_name.startswith(".")


def _list_files(folder: Location) -> list[StoredImage]:
    files = [(PurePath(file.name).stem, file) for file in folder.iterdir() if is_image(file.name) and not file.is_dir()]
    uses = Counter(name for stem, file in files for name in (stem, file.name))
    return [FileImage(stem if uses[stem] == 1 else file.name, str(file), file) for stem, file in files]


def lmdb_key(name: str) -> str:
    """Percent-encoded, since BasicSR takes only ASCII keys and ends one at its first dot."""
    return quote(name, safe="", errors="surrogateescape").replace(".", "%2E")


def _list_lmdb(database: Path) -> list[StoredImage]:
    close_if_replaced(database)
    environment_of(database)  # opened now, so that threads do not race to do it
    records, meta = read_records(database), database / "meta_info.txt"
    images: list[StoredImage] = []
    unlisted = dict(records or {})
    for line in filter(None, map(str.strip, meta.read_text("utf-8-sig", errors="replace").splitlines())):
        if not (entry := META_LINE.fullmatch(line)):
            raise CSDError(f"{meta} has the line {line[:200]!r}, which is not like 'name.png (400,600,3) 1'.")
        key, size = entry["key"], (int(entry["height"]), int(entry["width"]))
        if records and key not in unlisted:
            raise CSDError(f"{meta} is damaged or was changed: prepare did not write the line {line!r}.")
        name = key if records is None else unquote(key, errors="surrogateescape")
        images.append(LmdbImage(name, name, database, key, size, record=unlisted.pop(key, None)))
    if unlisted:
        raise CSDError(listing(f"{meta} is damaged or was changed: it no longer lists these images:", list(unlisted)))
    return images


def read_lmdb(database: Path, key: str) -> bytes:
    with value_in(database, key) as value:
        return LmdbValue(value)
