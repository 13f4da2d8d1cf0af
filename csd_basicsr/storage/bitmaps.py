"""Writing and viewing BMP files.

A BMP holds its pixels as they are, so a crop can be taken from one without decoding or copying the rest.
"""

import struct

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

# The signature, the offset of the pixels, the size of the info header, width, height, bits per pixel and compression.
HEADER = struct.Struct("<2s8xIIii2xHI")
HEIGHT_OFFSET = 22

# What a plain BMP has in its header
SIGNATURE = b"BM"
INFO_SIZE = 40
BITS_PER_PIXEL = 24
UNCOMPRESSED = 0

MOST_BYTES = 2**30  # OpenCV reads no larger one


def as_bitmap(pixels: Pixels) -> bytes:
    """Encode 8-bit pixels as a BMP that has its top row first, which a negative height declares.

    A view of the usual bottom-up order would run backwards, and OpenCV copies such a view before it works on it.
    """
    _, content = cv2.imencode(".bmp", pixels[::-1])
    struct.pack_into("<i", content.data, HEIGHT_OFFSET, -len(pixels))
    return content.tobytes()


def pixels_within(content: memoryview) -> Pixels | None:
    """Return a BGR view of the pixels in a plain, whole BMP, or None if the content is anything else."""
    if len(content) < HEADER.size:
        return None
    signature, offset, info_size, width, signed_height, bits, compression = HEADER.unpack_from(content)
    if (signature, info_size, bits, compression) != (SIGNATURE, INFO_SIZE, BITS_PER_PIXEL, UNCOMPRESSED):
        return None

    height = abs(signed_height)
    row_bytes = (3 * width + 3) // 4 * 4  # each row is padded to a multiple of four bytes
    if width < 1 or height < 1 or offset + height * row_bytes > len(content):
        return None
    rows = np.ndarray((height, width, 3), np.uint8, buffer=content, offset=offset, strides=(row_bytes, 3, 1))
    is_top_down = signed_height < 0
    return rows if is_top_down else rows[::-1]
