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
from csd_basicsr.storage.comparisons import is_comparison
from csd_basicsr.storage.lmdb_environments import close_if_replaced, environment_of, has_key, value_in
from csd_basicsr.storage.lmdb_records import RESTORE, ValueRecord, read_records
from csd_basicsr.storage.walking import files_below

Location = Path | zipfile.Path  # a file or a folder, on disk or in a zip file

MOST_PIXELS = 2**30  # as in OpenCV, which reads the LMDBs
BGR_AT_ANY_DEPTH = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
UNCOMPRESSED_PNG = (cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
HEADER_BYTES = 32  # enough to tell a file's format and depth
# A line of an LMDB's meta_info.txt, such as `name.png (400,600,3) 1`.
META_LINE = re.compile(r"(?P<key>.+)\.\w+ \((?P<height>\d+), ?(?P<width>\d+), ?\d+\)( \d+)?")


class LmdbValue(bytes):
    """An encoded image from an LMDB. That format is BasicSR's, and means whatever OpenCV decodes."""


def decode(content: bytes) -> Pixels:
    """Return a file's pixels as upright BGR, at its own bit depth. Of several frames, this takes the first.

    BasicSR's own decoding would cut 16 bits to 8.
    """
    if not isinstance(content, LmdbValue):
        return _decode_file(io.BytesIO(content))
    with suppress(cv2.error):
        bgr = cv2.imdecode(np.frombuffer(content, np.uint8), BGR_AT_ANY_DEPTH)
        if bgr is not None:
            return _in_usual_range(bgr)
    raise CSDError("it is cut off, damaged or not a picture")


def _decode_file(file: BinaryIO) -> Pixels:
    """Decode the first frame with our own codecs, as BGR without alpha."""
    frame = next(read_frames(file, MOST_PIXELS))
    pixels = _in_usual_range(np.atleast_3d(frame.pixels))
    if colours_of(pixels) == 1:
        return np.repeat(pixels[..., :1], 3, axis=2)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def _in_usual_range(pixels: Pixels) -> Pixels:
    """Return the pixels as uint8, uint16 or floats in 0..1, and refuse floats on another scale."""
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = to_float(pixels)
    check_pixels(pixels)
    return pixels


def encode(pixels: Pixels) -> bytes:
    """Encode BGR pixels without loss: as a BMP if they fit one, and otherwise as a PNG, or a TIFF for floats.

    The BMP and the PNG are not compressed, which makes them several times faster to decode.
    """
    if pixels.dtype == np.uint8 and pixels.nbytes < bitmaps.MOST_BYTES:
        return bitmaps.as_bitmap(pixels)
    if pixels.dtype.kind == "f":
        _, content = cv2.imencode(".tiff", pixels)
    else:
        _, content = cv2.imencode(".png", pixels, UNCOMPRESSED_PNG)
    return content.tobytes()


@dataclass(frozen=True)
class StoredImage(ABC):
    """An image that can be read when it is needed. A subclass says where its bytes come from."""

    name: str  # unique within its folder or LMDB, and without the extension wherever that keeps it so
    path: str  # what BasicSR's backends find it by
    bits: int = field(default=ALL_BITS, kw_only=True)  # how many of 16 its set uses, once `depths.py` has decided
    record: ValueRecord | None = field(default=None, kw_only=True)  # if `prepare` stored it with one

    @abstractmethod
    def content(self) -> bytes:
        """Return the encoded image."""

    def first_bytes(self) -> bytes:
        """Return the start of the encoded image, without reading the rest where that can be avoided."""
        return self.content()[:HEADER_BYTES]

    def pixels(self) -> Pixels:
        """Return the image as (H, W, 3) BGR, scaled from its set's bits, and refuse one that is damaged."""
        with self._named_in_errors():
            return with_all_bits(self._decoded(), self.bits)

    @contextmanager
    def viewed(self) -> Iterator[Pixels]:
        """Lend the pixels for reading, within the block only: they may be the storage's own memory.

        This is the fast way for a loader, and tests no checksum of an LMDB. Call `size` once beforehand, which does.
        """
        yield self.pixels()

    def unchecked_pixels(self) -> Pixels:
        """Return the pixels that `viewed` lends, as an array that the caller may keep."""
        with self.viewed() as pixels:
            return pixels if pixels.flags.owndata else pixels.copy()

    def size(self) -> tuple[int, int]:
        """Return the height and the width, and refuse an image that is damaged."""
        height, width, _ = self.pixels().shape
        return height, width

    def _decoded(self) -> Pixels:
        return decode(self.content())

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        """Put this image's name in front of an error that reading it raises."""
        try:
            yield
        except (CSDError, OSError) as error:
            raise CSDError(f"{self} is unreadable: {error}") from error

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class FileImage(StoredImage):
    """An image that is a file in a folder or in a zip file."""

    file: Location

    def content(self) -> bytes:
        try:
            return self.file.read_bytes()
        except MemoryError, OSError:
            raise
        except Exception as error:  # each method of compression in a zip file raises an error of its own
            raise CSDError(str(error) or "it is cut off") from error

    def first_bytes(self) -> bytes:
        if not isinstance(self.file, Path):
            return super().first_bytes()
        with self.file.open("rb") as file:
            return file.read(HEADER_BYTES)

    def _decoded(self) -> Pixels:
        if not isinstance(self.file, Path):
            return super()._decoded()  # reading the whole file makes zipfile test its checksum
        with self.file.open("rb") as file:  # a picture that is too large is then refused by its header
            return _decode_file(file)


@dataclass(frozen=True)
class LmdbImage(StoredImage):
    """An image that is a value in an LMDB of BasicSR's format."""

    database: Path
    key: str
    listed_size: tuple[int, int]  # the height and the width in meta_info.txt

    def content(self) -> bytes:
        with value_in(self.database, self.key) as value:
            self._verify_checksum(value)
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
                    self._verify_checksum(value)
            elif not has_key(self.database, self.key):
                raise CSDError("it is in meta_info.txt, but not in the database")
        return self.listed_size

    def _verify_checksum(self, value: memoryview) -> None:
        if self.record and zlib.crc32(value) != self.record.crc32:
            raise CSDError(f"it is damaged, as its checksum shows. {RESTORE}")

    def __str__(self) -> str:
        return str(self.database / self.name)


def list_images(location: Location) -> list[StoredImage]:
    """Return the images of a folder or an LMDB, sorted by name. Hidden files and other kinds of file are left out."""
    if not location.is_dir():
        raise CSDError(f"{location} is not a folder.")
    if is_lmdb(location):
        database = Path(str(location)).resolve()
        images = _list_lmdb(database)
    else:
        images = _list_files(location)
    if not images:
        raise CSDError(f"{location} holds no images in a format that we read. Sub-folders are not searched.")
    return sorted(images, key=lambda image: image.name)


def list_images_below(folder: Path) -> tuple[list[StoredImage], list[str]]:
    """Return the images of a folder and its sub-folders, named by their path from it, and a list of all else there."""
    if not folder.is_dir():
        raise CSDError(f"{folder} is not a folder.")
    others: list[str] = []

    def note_unreadable(sub_folder: Path, problem: str) -> None:
        others.append(f"{sub_folder}: {problem}")

    files = list(files_below(folder, note_unreadable))
    images = []
    for parent in {file.parent for file in files}:
        for image in _list_files(parent):
            name = parent.relative_to(folder) / image.name
            images.append(replace(image, name=name.as_posix()))
    if not images:
        return list_images(folder), []  # an LMDB, or an error that says why there are none
    others += [file.relative_to(folder).as_posix() for file in files if not is_image(file.name)]
    return sorted(images, key=lambda image: image.name), others


def is_lmdb(location: Location) -> bool:
    return (location / "data.mdb").is_file()


def is_image(file_name: str) -> bool:
    """Say whether a file's extension is that of an image format that we read, and the file is not hidden."""
    return isinstance(format_named(file_name), ImageFormat) and not file_name.startswith(".")


def lmdb_key(name: str) -> str:
    """Return an image's name percent-encoded, since BasicSR takes only ASCII keys and ends one at its first dot."""
    return quote(name, safe="", errors="surrogateescape").replace(".", "%2E")


def read_lmdb(database: Path, key: str) -> bytes:
    """Return a copy of one value of an LMDB, without testing its checksum."""
    with value_in(database, key) as value:
        return LmdbValue(value)


def _list_files(folder: Location) -> list[StoredImage]:
    """Return a folder's images. Each is named without its extension, unless another would then have its name."""
    files = [file for file in folder.iterdir() if is_image(file.name) and not file.is_dir()]
    # The side-by-sides of `enhance --compare` are no photos, and would count towards a set's scores.
    files = [file for file in files if not (isinstance(file, Path) and is_comparison(file))]
    stems = [PurePath(file.name).stem for file in files]
    uses = Counter(stems + [file.name for file in files])
    images: list[StoredImage] = []
    for file, stem in zip(files, stems, strict=True):
        name = stem if uses[stem] == 1 else file.name
        images.append(FileImage(name=name, path=str(file), file=file))
    return images


def _list_lmdb(database: Path) -> list[StoredImage]:
    """Return the images in an LMDB's meta_info.txt, and refuse a list that differs from what `prepare` recorded."""
    close_if_replaced(database)
    environment_of(database)  # opened now, so that threads do not race to do it
    records = read_records(database)
    is_ours = records is not None
    unlisted = dict(records or {})

    meta_info = database / "meta_info.txt"
    images: list[StoredImage] = []
    for line in _filled_lines(meta_info):
        fields = META_LINE.fullmatch(line)
        if not fields:
            raise CSDError(f"{meta_info} has the line {line[:200]!r}, which is not like 'name.png (400,600,3) 1'.")
        key = fields["key"]
        if records and key not in unlisted:
            raise CSDError(f"{meta_info} is damaged or was changed: prepare did not write the line {line!r}.")
        name = unquote(key, errors="surrogateescape") if is_ours else key  # undoes `lmdb_key`
        size = (int(fields["height"]), int(fields["width"]))
        record = unlisted.pop(key, None)
        images.append(LmdbImage(name=name, path=name, database=database, key=key, listed_size=size, record=record))
    if unlisted:
        heading = f"{meta_info} is damaged or was changed: it no longer lists these images:"
        raise CSDError(listing(heading, list(unlisted)))
    return images


def _filled_lines(file: Path) -> list[str]:
    lines = file.read_text("utf-8-sig", errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip()]
