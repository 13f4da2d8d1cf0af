"""JPEG. With no checksum, the only sign of damage inside a picture is a warning of libjpeg's, which Pillow hides."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.frames import Frame, check_size, upright
from csd_basicsr.media.pixels import Pixels

ENCODING = {"format": "JPEG", "quality": pillow.QUALITY, "subsampling": "4:4:4"}
MP_ENTRIES = 0xB002
COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
LOST_DATA = re.compile(r"premature end of data|bad Huffman|bad arithmetic|instead of RST")
LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-9a]|c4)")  # the markers that can end a scan
STRAY_BYTES = 64  # some cameras leave a few, and others pad with many zeros

write = pillow.write


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["JPEG"]) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        pixels = _strictly_decoded(file.read(), image.mode)
        frame = pillow.frame_of(image) if pixels is None or image.mode == "CMYK" else upright(pixels, image.info)
        yield Frame(frame.pixels, frame.info | ENCODING)
        # A phone's further images are previews, and depth or gain maps. A stereo camera's are pictures.
        entries = getattr(image, "mpinfo", {}).get(MP_ENTRIES, ())
        if any("Multi-Frame" in entry["Attribute"]["MPType"] for entry in entries):
            raise CSDError("it is a stereo or multi-view JPEG, and only one view could be kept")


def _strictly_decoded(content: bytes, mode: str) -> Pixels | None:
    """None for a file that is only odd, which is left to Pillow."""
    try:
        pixels = simplejpeg.decode_jpeg(content, COLOUR_SPACES[mode], strict=True)
    except ValueError as warning:
        if LOST_DATA.search(str(warning)) or _is_out_of_step(content, str(warning)):
            raise CSDError(f"it is cut off or damaged ({warning})") from warning
        return None
    return np.squeeze(pixels, axis=2) if mode == "L" else pixels


def _is_out_of_step(content: bytes, warning: str) -> bool:
    """Whether the picture was full while its data went on."""
    if not (found := LEFT_OVER.search(warning)) or (unexplained := int(found[1]) - STRAY_BYTES) <= 0:
        return False
    return bytes(unexplained) + bytes.fromhex(f"ff{found[2]}") not in content
