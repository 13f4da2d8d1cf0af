"""Finding damage inside a JPEG, which has no checksum. Pillow hides the warnings that are the only sign of it."""

import re
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs.jpeg_segments import END_OF_IMAGE, coded_picture
from csd_basicsr.media.pixels import Pixels

HAS_SIMPLEJPEG = find_spec("simplejpeg") is not None  # it has no build for Python 3.15
STRAY_BYTES = 64  # after the picture's data; some cameras leave a few, and others pad with many zeros

SIMPLEJPEG_MODES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}  # by Pillow's

# These match libjpeg's warnings.
LOST_DATA = re.compile(r"premature end of data|bad Huffman|bad arithmetic|instead of RST")
LEFT_OVER = re.compile(r"(?P<count>\d+) extraneous bytes before marker 0x(?P<marker>d[0-9a]|c4)")  # at a scan's end
AT_THE_END = "before marker 0xd9"  # nothing can hide behind such a warning


def strictly_decoded(content: bytes, mode: str) -> Pixels | None:
    """Refuse a damaged file. Return the pixels if the check gave them, or else None, which leaves them to Pillow."""
    if not HAS_SIMPLEJPEG:
        _check_with_ffmpeg(content)
        return None
    pixels, _ = _decode_with_libjpeg(content, mode)
    if pixels is None:
        _check_past_first_warning(content, mode)
    return pixels


def _check_past_first_warning(content: bytes, mode: str) -> None:
    """Refuse damage that hides behind a harmless warning, since libjpeg tells only its first.

    Most harmless ones are about the header, so the picture is decoded again under a clean one.
    """
    picture = coded_picture(content)
    _, warning = _decode_with_libjpeg(picture.header + picture.scans + END_OF_IMAGE, mode)
    if warning and not warning.endswith(AT_THE_END):
        _check_with_ffmpeg(content)


def _check_with_ffmpeg(content: bytes) -> None:
    from csd_basicsr.media.codecs.jpeg_ffmpeg import check_picture  # few files need PyAV, which is slow to import

    check_picture(content, STRAY_BYTES)


def _decode_with_libjpeg(content: bytes, mode: str) -> tuple[Pixels | None, str]:
    """Return the pixels, or else a warning of something that is odd but no damage."""
    try:
        pixels = import_module("simplejpeg").decode_jpeg(content, SIMPLEJPEG_MODES[mode], strict=True)
    except ValueError as warning:
        if LOST_DATA.search(str(warning)) or _is_out_of_step(content, str(warning)):
            raise CSDError(f"it is cut off or damaged ({warning})") from warning
        return None, str(warning)
    if mode == "L":
        pixels = np.squeeze(pixels, axis=2)
    return pixels, ""


def _is_out_of_step(content: bytes, warning: str) -> bool:
    """Say whether the warning shows that data was left after the picture's last block."""
    left_over = LEFT_OVER.search(warning)
    if not left_over:
        return False
    unexplained_bytes = int(left_over["count"]) - STRAY_BYTES
    if unexplained_bytes <= 0:
        return False
    marker = bytes.fromhex(f"ff{left_over['marker']}")
    is_padded_with_zeros = bytes(unexplained_bytes) + marker in content
    return not is_padded_with_zeros
