"""The checksums by which a report knows a picture that was scored, however it is stored."""

import zlib

import numpy as np

from csd_basicsr.media.pixels import Pixels


def checksum(pixels: Pixels | None) -> int | None:
    """Of 8-bit pixels, in BGR or in grey."""
    return None if pixels is None else zlib.crc32(np.ascontiguousarray(pixels).data)


def has_checksum(bgr: Pixels, recorded: int) -> bool:
    """A picture that was scored in grey is read back with three equal channels."""
    return checksum(bgr) == recorded or checksum(bgr[..., 0]) == recorded
