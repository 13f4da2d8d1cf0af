"""Writing a data set as BasicSR-format LMDBs, whole or not at all."""

import glob
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import lmdb
from basicsr.utils.lmdb_util import LmdbMaker

from csd_basicsr.errors import CSDError
from csd_basicsr.host.files import write_json
from csd_basicsr.host.images import LMDB_FORMAT, LMDB_MARKER, StoredImage, decode, lmdb_key
from csd_basicsr.host.pairs import in_parallel

LONGEST_KEY = 511  # bytes, LMDB's limit
STORED_PNG = (cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)


def check_destination(destination: Path, sources: Sequence[Path], overwrite: bool) -> None:
    if any(source.resolve().is_relative_to(destination.resolve()) for source in sources):
        raise CSDError(f"The source lies inside {destination}, which prepare would replace.")
    if destination.exists() and not (destination / LMDB_MARKER).exists():
        raise CSDError(f"{destination} exists, and prepare did not make it. Move it away first.")
    if destination.exists() and not overwrite:
        raise CSDError(f"{destination} is prepared already. Add --overwrite to make it again.")


def write_dataset(destination: Path, databases: Mapping[str, Mapping[str, StoredImage]]) -> None:
    """Build each database, such as "train/low", from its images by name; then move them into place together."""
    destination.parent.mkdir(parents=True, exist_ok=True)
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
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        maker = LmdbMaker(str(path), batch=8, compress_level=0)  # it holds a batch in memory
        for name, (content, shape) in zip(images, in_parallel(_stored, list(images.values()), label), strict=True):
            maker.put(content, lmdb_key(name), shape)
        maker.close()
    except lmdb.Error as error:
        raise CSDError(f"Cannot write the LMDB {label}: {error}") from error
    write_json(path / LMDB_MARKER, {"format": LMDB_FORMAT})


def _stored(image: StoredImage) -> tuple[bytes, tuple[int, ...]]:
    """A PNG is stored uncompressed, with the same pixels, to decode several times faster. Others stay as they are."""
    content = image.content()
    pixels = decode(content)
    if content.startswith(b"\x89PNG"):
        content = cv2.imencode(".png", pixels, STORED_PNG)[1].tobytes()
    return content, pixels.shape
