"""Finding damage inside a JPEG, which has no checksum. Pillow hides the warnings that are the only sign of it."""

import re
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import Pixels

HAS_SIMPLEJPEG = find_spec("simplejpeg") is not None  # it has no build for Python 3.15
STRAY_BYTES = 64  # after the picture's data; some cameras leave a few, and others pad with many zeros

COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
LOST_DATA = re.compile(r"premature end of data|bad Huffman|bad arithmetic|instead of RST")
LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-9a]|c4)")  # the markers that can end a scan


def strictly_decoded(content: bytes, mode: str) -> Pixels | None:
    """Refuse a damaged file. Return the pixels if the check gave them, or else None, which leaves them to Pillow."""
    if HAS_SIMPLEJPEG:
        return _decode_with_libjpeg(content, mode)
    from csd_basicsr.media.codecs.jpeg_ffmpeg import check_picture  # it needs PyAV

    check_picture(content, STRAY_BYTES)
    return None


def _decode_with_libjpeg(content: bytes, mode: str) -> Pixels | None:
    try:
        pixels = import_module("simplejpeg").decode_jpeg(content, COLOUR_SPACES[mode], strict=True)
    except ValueError as warning:
        if LOST_DATA.search(str(warning)) or _is_out_of_step(content, str(warning)):
            raise CSDError(f"it is cut off or damaged ({warning})") from warning
        return None  # it is only odd
    return np.squeeze(pixels, axis=2) if mode == "L" else pixels


def _is_out_of_step(content: bytes, warning: str) -> bool:
    """Whether the picture was full while its data went on."""
    if not (found := LEFT_OVER.search(warning)) or (unexplained := int(found[1]) - STRAY_BYTES) <= 0:
        return False
    return bytes(unexplained) + bytes.fromhex(f"ff{found[2]}") not in content
