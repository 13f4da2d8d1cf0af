"""The parts of a JPEG that code its first picture, without the metadata and stray bytes around them."""

import re
from typing import NamedTuple

from csd_basicsr.errors import CSDError

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"

# The second bytes of other markers.
BASELINE = 0xC0
EXTENDED = 0xC1
PROGRESSIVE = 0xC2
START_OF_SCAN = 0xDA
QUANTISATION_TABLES = 0xDB
RESTART_INTERVAL = 0xDD
FRAMES_AND_ENTROPY_TABLES = range(0xC0, 0xD0)
CODING_SEGMENTS = {*FRAMES_AND_ENTROPY_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL}

SEGMENT = re.compile(rb"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
ALL_COEFFICIENTS = bytes([0, 63, 0])  # how the header of a sequential scan should end; some phones write zeros


class CodedPicture(NamedTuple):
    """What a decoder needs of a JPEG."""

    header: bytes
    markers: set[int]  # of the segments in the header
    scans: bytes  # without the marker that ends the image


def coded_picture(content: bytes) -> CodedPicture:
    """Return a JPEG's first picture without the rest, of which decoders may complain though it does no harm."""
    header = START_OF_IMAGE
    markers: set[int] = set()
    position = 0
    while segment := SEGMENT.search(content, position):
        marker = ord(segment["marker"])
        position = segment.start("length") + int.from_bytes(segment["length"])
        segment_bytes = content[segment.start() : position]
        if marker == START_OF_SCAN:
            if markers & {BASELINE, EXTENDED}:
                segment_bytes = segment_bytes[: -len(ALL_COEFFICIENTS)] + ALL_COEFFICIENTS
            data, _, _trailer = content[position:].partition(END_OF_IMAGE)
            return CodedPicture(header, markers, segment_bytes + data)
        if marker in CODING_SEGMENTS:
            header += segment_bytes
            markers.add(marker)
    raise CSDError("it is cut off or damaged")
