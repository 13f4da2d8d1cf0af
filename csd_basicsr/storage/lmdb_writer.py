"""Writing a data set as BasicSR-format LMDBs, whole or not at all."""

import errno
import glob
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import lmdb
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.bit_depth import with_all_bits
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.storage.atomic import explained, write_json
from csd_basicsr.storage.fingerprints import pixel_digest
from csd_basicsr.storage.images import LmdbValue, StoredImage, decode, encode, lmdb_key
from csd_basicsr.storage.lmdb_environments import used_bytes
from csd_basicsr.storage.lmdb_records import LMDB_FORMAT, LMDB_MARKER, Records, ValueRecord, write_records
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.ownership import check_folder_is_ours, record_folder
from csd_basicsr.storage.parallel import in_parallel

LONGEST_KEY = 511  # bytes, LMDB's limit
SPARE_BYTES = 2**24  # in the memory map, for the pages of the index
NEARLY_FULL = 2**20  # free bytes
PNG_SIGNATURE = b"\x89PNG"
DATABASE = r"(train|val|test)/(low|high)\.lmdb"
PREPARED_FILE = re.compile(rf"({DATABASE}/)?csd_format\.json|{DATABASE}/(data\.mdb|meta_info\.txt)")


class EncodedImage(NamedTuple):
    """An image that is ready to be put into an LMDB."""

    content: bytes
    shape: tuple[int, ...]
    record: ValueRecord


@contextmanager
def claiming(destination: Path, sources: Sequence[Path], overwrite: bool) -> Iterator[None]:
    """Hold the lock of a data set's folder for the block, and refuse a folder that must not be written."""
    with ExitStack() as held:
        with explained(destination):
            held.enter_context(owning(destination))
        _check_destination(destination, sources, overwrite)
        yield


def _check_destination(destination: Path, sources: Sequence[Path], overwrite: bool) -> None:
    """Refuse a destination that holds a source or files of others, or that exists and may not be overwritten."""
    if any(source.resolve().is_relative_to(destination.resolve()) for source in sources):
        raise CSDError(f"The source lies inside {destination}, which prepare would replace.")
    _check_is_ours(destination)
    if destination.exists() and not overwrite:
        raise CSDError(f"{destination} is prepared already. Add --overwrite to make it again.")


def _check_is_ours(destination: Path) -> None:
    """Refuse a destination that holds anything that `prepare` did not write."""

    def is_earlier(file: Path) -> bool:
        """Recognise a file of an earlier version, which recorded no files but put a marker beside each one."""
        has_our_name = PREPARED_FILE.fullmatch(file.relative_to(destination).as_posix())
        return bool(has_our_name) and file.with_name(LMDB_MARKER).exists()

    def is_lock(file: Path) -> bool:
        return file.name == "lock.mdb"  # any program that opens a database may write it

    if destination.is_symlink():
        raise CSDError(f"{destination} is a link, which prepare would replace. Give the set's real place with -o.")
    if destination.exists() and not (destination / LMDB_MARKER).exists():
        raise CSDError(f"{destination} exists, and prepare did not make it. Move it away first.")
    check_folder_is_ours(destination, is_earlier, is_disposable=is_lock)


def write_dataset(destination: Path, databases: Mapping[str, Mapping[str, StoredImage]], bits: int | None) -> None:
    """Build each database, such as "train/low", and then move them into place together. Call this under `claiming`.

    `bits` is the depth of the set, which its images have been given already. It is only recorded.
    """
    prefix = f".{destination.name}.partial-"
    for abandoned in destination.parent.glob(f"{glob.escape(prefix)}*"):  # by a process that was killed
        shutil.rmtree(abandoned)
    with explained(destination), TemporaryDirectory(prefix=prefix, dir=destination.parent) as scratch:
        built = Path(scratch, "new")
        for name, images in databases.items():
            _write_lmdb(built / f"{name}.lmdb", images, name, bits)
        write_json(built / LMDB_MARKER, {"format": LMDB_FORMAT})
        record_folder(built)
        _check_is_ours(destination)  # again, since a file may have been put there meanwhile
        if destination.exists():
            destination.rename(Path(scratch, "old"))
        built.rename(destination)


def _write_lmdb(path: Path, images: Mapping[str, StoredImage], label: str, bits: int | None) -> None:
    """Write one LMDB, with BasicSR's meta_info.txt and our records. `label` names it in progress and in errors."""
    path.mkdir(parents=True)
    records: Records = {}
    encoded_images = in_parallel(partial(_encoded, bits=bits), list(images.values()), label)
    try:
        # We make no lock.mdb, since it is written through a memory map: on a full disk, that ends in a bus error.
        with (
            lmdb.open(str(path), sync=False, lock=False) as environment,
            (path / "meta_info.txt").open("w") as meta_info,
        ):
            for name, encoded in zip(images, encoded_images, strict=True):
                key = lmdb_key(name)
                _put(environment, key, encoded.content)
                print(_meta_info_line(key, encoded.shape), file=meta_info)
                records[key] = encoded.record
            environment.sync(True)
    except lmdb.Error as error:
        if shutil.disk_usage(path).free < NEARLY_FULL:  # LMDB calls a write that was cut short an input/output error
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise CSDError(f"Cannot write the LMDB {label}: {error}") from error
    write_records(path, records)


def _put(environment: lmdb.Environment, key: str, content: bytes) -> None:
    """Store one value, after growing the memory map to make room for it."""
    # On Windows the file is as large as its map, so the file's size does not tell what is in use.
    environment.set_mapsize(used_bytes(environment) + len(content) + SPARE_BYTES)
    with environment.begin(write=True) as transaction:
        transaction.put(key.encode(), content)


def _meta_info_line(key: str, shape: tuple[int, ...]) -> str:
    """Return a line as BasicSR writes it, such as `name.png (400,600,3) 0`. It ends in a level of compression."""
    sides = ",".join(map(str, shape))
    return f"{key}.png ({sides}) 0"


def _encoded(image: StoredImage, bits: int | None) -> EncodedImage:
    """Read an image, and encode it again unless its own bytes will do."""
    content = image.content()
    source = decode(content)
    pixels = with_all_bits(source, image.bits)
    if not _can_be_kept(content, pixels):
        content = encode(pixels)
    digest = image.record.digest if image.record else pixel_digest(source)
    record = ValueRecord(crc32=zlib.crc32(content), digest=digest, source_bits=bits)
    return EncodedImage(content, pixels.shape, record)


def _can_be_kept(content: bytes, pixels: Pixels) -> bool:
    """Say whether a file's bytes can go into an LMDB as they are: OpenCV must decode them to the wanted pixels."""
    if content.startswith(PNG_SIGNATURE):
        return False  # a compressed PNG is slow to decode
    with suppress(CSDError):
        return np.array_equal(decode(LmdbValue(content)), pixels)
    return False
