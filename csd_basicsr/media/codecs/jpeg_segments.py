"""The parts of a JPEG that code its first picture, without the metadata and stray bytes around them."""

import re
from typing import NamedTuple

from csd_basicsr.errors import CSDError

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
BASELINE, EXTENDED, PROGRESSIVE = 0xC0, 0xC1, 0xC2
START_OF_SCAN, QUANTISATION_TABLES, RESTART_INTERVAL = 0xDA, 0xDB, 0xDD
FRAMES_AND_ENTROPY_TABLES = range(0xC0, 0xD0)
CODING_SEGMENTS = {*FRAMES_AND_ENTROPY_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL}
SEGMENT = re.compile(rb"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
ALL_COEFFICIENTS = bytes([0, 63, 0])  # how the header of a sequential scan should end; some phones write zeros


class CodedPicture(NamedTuple):
    header: bytes
    markers: set[int]  # of the segments in the header
    scans: bytes  # without the marker that ends the image


def coded_picture(content: bytes) -> CodedPicture:
    """Decoders complain of what is left out here too, though it does the picture no harm."""
    header, markers, position = START_OF_IMAGE, set[int](), 0
    while segment := SEGMENT.search(content, position):
        marker = ord(segment["marker"])
        position = segment.start("length") + int.from_bytes(segment["length"])
        whole = content[segment.start() : position]
        if marker == START_OF_SCAN:
            if markers & {BASELINE, EXTENDED}:
                whole = whole[: -len(ALL_COEFFICIENTS)] + ALL_COEFFICIENTS
            data, _, _trailer = content[position:].partition(END_OF_IMAGE)
            return CodedPicture(header, markers, whole + data)
        if marker in CODING_SEGMENTS:
            header += whole
            markers.add(marker)
    raise CSDError("it is cut off or damaged")
