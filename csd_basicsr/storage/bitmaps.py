"""A BMP holds its pixels as they are, so a crop can be taken from one without decoding or copying the rest."""

import struct

import numpy as np

from csd_basicsr.media.pixels import Pixels

HEADER = struct.Struct("<2s8xIIii2xHI")
INFO_SIZE, BITS, UNCOMPRESSED = 40, 24, 0
MOST_BYTES = 2**30  # OpenCV reads no larger one


def pixels_within(content: memoryview) -> Pixels | None:
    """A BGR view of a plain BMP such as OpenCV writes. None for anything else."""
    if len(content) < HEADER.size:
        return None
    signature, start, info_size, width, height, bits, compression = HEADER.unpack_from(content)
    row = (3 * width + 3) // 4 * 4
    is_plain = (signature, info_size, bits, compression) == (b"BM", INFO_SIZE, BITS, UNCOMPRESSED)
    if not is_plain or min(width, height) < 1 or start + height * row > len(content):
        return None
    return np.ndarray((height, width, 3), np.uint8, content, start, (row, 3, 1))[::-1]
