"""Finding damage inside a JPEG with FFmpeg, where simplejpeg is not installed or cannot tell."""

import re

import av
import numpy as np
from av.video.plane import VideoPlane

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs.jpeg_segments import BASELINE, END_OF_IMAGE, EXTENDED, PROGRESSIVE, coded_picture

HUFFMAN_FRAMES = {BASELINE, EXTENDED, PROGRESSIVE}
MARKER = re.compile(rb"\xff[^\0]")


def check_picture(content: bytes, stray_bytes: int) -> None:
    """Refuse a file whose data is wrong, or goes on for more than `stray_bytes` after its picture is full."""
    header, markers, scans = coded_picture(content)
    if not markers & HUFFMAN_FRAMES:
        return  # FFmpeg has no arithmetic decoder
    try:
        planes = _decoded_planes(header + scans)
    except av.error.PatchWelcomeError:
        return  # a rare layout, which FFmpeg cannot judge
    if planes is None:
        raise CSDError("it is cut off or damaged")

    # FFmpeg stops without a word once the picture is full. If the data's end makes no difference, it was full early.
    unpadded = scans.rstrip(b"\0\xff")
    tail = unpadded[-stray_bytes - 1 :]
    if PROGRESSIVE in markers or MARKER.search(tail):
        return  # the end of a refining scan, or of a restart interval, may rightly change nothing
    if _decoded_planes(header + unpadded.removesuffix(tail)) == planes:
        raise CSDError("it is damaged: its picture ends before its data does")


def _decoded_planes(content: bytes) -> list[bytes] | None:
    """Decode a JPEG that lacks its end marker, and return its planes, or None if the data is wrong."""
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    try:
        frames = decoder.decode(av.Packet(content + END_OF_IMAGE))
    except av.error.PatchWelcomeError, MemoryError:
        raise  # neither says anything about the file
    except av.FFmpegError:
        return None
    return [_without_padding(plane) for frame in frames for plane in frame.planes]


def _without_padding(plane: VideoPlane) -> bytes:
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width].tobytes()
