"""Finding damage inside a JPEG, which has no checksum. Pillow hides the warnings that are the only sign of it."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import Pixels

HAS_SIMPLEJPEG = find_spec("simplejpeg") is not None  # it has no build for Python 3.15
STRAY_BYTES = 64  # after the picture's data; some cameras leave a few, and others pad with many zeros

COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
LOST_DATA = re.compile(r"premature end of data|bad Huffman|bad arithmetic|instead of RST")
LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-9a]|c4)")  # the markers that can end a scan

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
BASELINE, EXTENDED, PROGRESSIVE, HUFFMAN_TABLES = 0xC0, 0xC1, 0xC2, 0xC4
START_OF_SCAN, QUANTISATION_TABLES, RESTART_INTERVAL = 0xDA, 0xDB, 0xDD
HUFFMAN_FRAMES = {BASELINE, EXTENDED, PROGRESSIVE}
CODING_SEGMENTS = {*HUFFMAN_FRAMES, HUFFMAN_TABLES, QUANTISATION_TABLES, RESTART_INTERVAL}
SEGMENT = re.compile(rb"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
MARKER = re.compile(rb"\xff[^\0]")


def strictly_decoded(content: bytes, mode: str) -> Pixels | None:
    """Refuse a damaged file. Return the pixels if the check gave them, or else None, which leaves them to Pillow."""
    if HAS_SIMPLEJPEG:
        return _decode_with_libjpeg(content, mode)
    _check_with_ffmpeg(content)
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


def _check_with_ffmpeg(content: bytes) -> None:
    header, markers, scans = _split(content)
    if not markers & HUFFMAN_FRAMES:
        return  # FFmpeg has no arithmetic decoder
    picture = _decode_with_ffmpeg(header + scans)
    if picture is None:
        raise CSDError("it is cut off or damaged")

    # FFmpeg stops without a word once the picture is full. If the data's end makes no difference, it was full early.
    data = scans.rstrip(b"\0\xff")
    needed, end = data[: -STRAY_BYTES - 1], data[-STRAY_BYTES - 1 :]
    if PROGRESSIVE in markers or MARKER.search(end):
        return  # the end of a refining scan, or of a restart interval, may rightly change nothing
    if picture and _decode_with_ffmpeg(header + needed) == picture:
        raise CSDError("it is damaged: its picture ends before its data does")


def _split(content: bytes) -> tuple[bytes, set[int], bytes]:
    """Return the first picture's header, the markers in that, and its scans. Metadata goes, as FFmpeg judges it too."""
    header, markers, position = START_OF_IMAGE, set[int](), 0
    while segment := SEGMENT.search(content, position):
        marker = ord(segment["marker"])
        if marker == START_OF_SCAN:
            scans, _, _trailer = content[segment.start() :].partition(END_OF_IMAGE)
            return header, markers, scans
        position = segment.start("length") + int.from_bytes(segment["length"])
        if marker in CODING_SEGMENTS:
            header += content[segment.start() : position]
            markers.add(marker)
    raise CSDError("it is cut off or damaged")


def _decode_with_ffmpeg(content: bytes) -> list[bytes] | None:
    """Return the picture's planes: None if the data is wrong, and none for a layout that FFmpeg does not know."""
    av = import_module("av")
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    try:
        frames = decoder.decode(av.Packet(content + END_OF_IMAGE))
    except av.PatchWelcomeError:
        return []
    except MemoryError:
        raise
    except av.FFmpegError:
        return None
    return [_without_padding(plane) for frame in frames for plane in frame.planes]


def _without_padding(plane: Any) -> bytes:
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width].tobytes()
