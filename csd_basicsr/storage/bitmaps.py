"""A BMP holds its pixels as they are, so a crop can be taken from one without decoding or copying the rest."""

import struct

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

HEADER = struct.Struct("<2s8xIIii2xHI")
HEIGHT_AT, INFO_SIZE, BITS, UNCOMPRESSED = 22, 40, 24, 0
MOST_BYTES = 2**30  # OpenCV reads no larger one


def as_bitmap(pixels: Pixels) -> bytes:
    """With the top row first, which a negative height declares. OpenCV would copy a view that runs backwards."""
    content = cv2.imencode(".bmp", pixels[::-1])[1]
    struct.pack_into("<i", content.data, HEIGHT_AT, -len(pixels))
    return content.tobytes()


def pixels_within(content: memoryview) -> Pixels | None:
    """A BGR view of a plain BMP. None for anything else."""
    if len(content) < HEADER.size:
        return None
    signature, start, info_size, width, height, bits, compression = HEADER.unpack_from(content)
    row, rows = (3 * width + 3) // 4 * 4, abs(height)
    is_plain = (signature, info_size, bits, compression) == (b"BM", INFO_SIZE, BITS, UNCOMPRESSED)
    if not is_plain or min(width, rows) < 1 or start + rows * row > len(content):
        return None
    return np.ndarray((rows, width, 3), np.uint8, content, start, (row, 3, 1))[:: 1 if height < 0 else -1]
