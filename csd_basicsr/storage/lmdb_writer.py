"""Writing a data set as BasicSR-format LMDBs, whole or not at all."""

import glob
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import lmdb
import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.atomic import write_json
from csd_basicsr.storage.images import LMDB_FORMAT, LMDB_MARKER, LmdbValue, StoredImage, decode, encode, lmdb_key
from csd_basicsr.storage.lmdb_environments import used_bytes
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.pairs import in_parallel

LONGEST_KEY = 511  # bytes, LMDB's limit
SPARE_BYTES = 2**24  # in the memory map, for the pages of the index


@contextmanager
def claiming(destination: Path, sources: Sequence[Path], overwrite: bool) -> Iterator[None]:
    """Own the destination, if it may be written."""
    with owning(destination):
        _check_destination(destination, sources, overwrite)
        yield


def _check_destination(destination: Path, sources: Sequence[Path], overwrite: bool) -> None:
    if any(source.resolve().is_relative_to(destination.resolve()) for source in sources):
        raise CSDError(f"The source lies inside {destination}, which prepare would replace.")
    if destination.exists() and not (destination / LMDB_MARKER).exists():
        raise CSDError(f"{destination} exists, and prepare did not make it. Move it away first.")
    if destination.exists() and not overwrite:
        raise CSDError(f"{destination} is prepared already. Add --overwrite to make it again.")


def write_dataset(destination: Path, databases: Mapping[str, Mapping[str, StoredImage]]) -> None:
    """Under `claiming`: build each database, such as "train/low", and then move them into place together."""
    prefix = f".{destination.name}.partial-"
    for abandoned in destination.parent.glob(f"{glob.escape(prefix)}*"):  # by a process that was killed
        shutil.rmtree(abandoned)
    with TemporaryDirectory(prefix=prefix, dir=destination.parent) as scratch:
        built = Path(scratch, "new")
        for name, images in databases.items():
            _write_lmdb(built / f"{name}.lmdb", images, name)
        write_json(built / LMDB_MARKER, {"format": LMDB_FORMAT})
        if destination.exists():
            destination.rename(Path(scratch, "old"))
        built.rename(destination)


def _write_lmdb(path: Path, images: Mapping[str, StoredImage], label: str) -> None:
    path.mkdir(parents=True)
    try:
        with lmdb.open(str(path), sync=False) as environment, (path / "meta_info.txt").open("w") as meta:
            for name, (content, shape) in zip(images, in_parallel(_stored, list(images.values()), label), strict=True):
                # On Windows the file is as large as its map, so the file's size does not tell what is in use.
                environment.set_mapsize(used_bytes(environment) + len(content) + SPARE_BYTES)
                with environment.begin(write=True) as transaction:
                    transaction.put(lmdb_key(name).encode(), content)
                print(f"{lmdb_key(name)}.png ({','.join(map(str, shape))}) 0", file=meta)
            environment.sync(True)
    except lmdb.Error as error:
        raise CSDError(f"Cannot write the LMDB {label}: {error}") from error
    write_json(path / LMDB_MARKER, {"format": LMDB_FORMAT})


def _stored(image: StoredImage) -> tuple[bytes, tuple[int, ...]]:
    """A file keeps its bytes if they mean the same in an LMDB. A PNG never does, being slow to decode."""
    content = image.content()
    pixels = decode(content)
    with suppress(CSDError):
        if not content.startswith(b"\x89PNG") and np.array_equal(decode(LmdbValue(content)), pixels):
            return content, pixels.shape
    return encode(pixels), pixels.shape
