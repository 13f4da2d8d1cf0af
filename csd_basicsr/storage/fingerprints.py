"""Telling whether two data sets hold the same pictures, however and wherever they are stored."""

import hashlib
from pathlib import Path

import numpy as np

from csd_basicsr.media.bit_depth import BYTE_STEP
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.storage.images import StoredImage, list_images_below
from csd_basicsr.storage.parallel import examine


def fingerprint(location: Path) -> str:
    """Return a digest of the pixels in an LMDB, or in a folder and its sub-folders, in the order of their names.

    The names themselves do not count. An LMDB that has recorded its pictures' digests is not read, nor checked.
    """
    images, _ = list_images_below(location)
    digests = examine(_digest_of, images, label="Reading")
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def pixel_digest(pixels: Pixels) -> str:
    """Return a digest of one picture. Eight bits give the same one when they are stored as sixteen."""
    if pixels.dtype == np.uint16 and not (pixels % BYTE_STEP).any():
        pixels = (pixels // BYTE_STEP).astype(np.uint8)
    digest = hashlib.sha256(f"{pixels.dtype.name} {pixels.shape}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def _digest_of(image: StoredImage) -> str:
    return image.record.digest if image.record else pixel_digest(image.pixels())
