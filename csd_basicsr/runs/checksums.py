"""The checksums by which a report recognises a picture that was scored, however it is stored."""

import zlib

import numpy as np

from csd_basicsr.media.pixels import Pixels


def checksum(pixels: Pixels | None) -> int | None:
    """Return the CRC-32 of 8-bit pixels, in BGR or in grey, or None for no picture."""
    if pixels is None:
        return None
    return zlib.crc32(np.ascontiguousarray(pixels).data)


def has_checksum(bgr: Pixels, recorded: int) -> bool:
    """Say whether this is the picture that was scored. One scored in grey is read back with three equal channels."""
    return checksum(bgr) == recorded or checksum(bgr[..., 0]) == recorded
