"""JPEG, with the segments that describe its picture."""

import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.codecs.jpeg_damage import strictly_decoded
from csd_basicsr.media.formats import LONGEST_JPEG_SEGMENT
from csd_basicsr.media.frames import Frame, check_size, upright_frame

APP0_MARKER = 0xFFE0
LENGTH_BYTES = 2  # a segment's length counts these too
MULTI_PICTURE_ENTRIES = 0xB002

# Photoshop's resources lie in APP13 segments, and one of them is the IPTC.
PHOTOSHOP_APP = 13
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
IPTC_RESOURCE_ID = 0x0404
IPTC_RESOURCE_PREFIX = b"8BIM" + IPTC_RESOURCE_ID.to_bytes(2, "big")

# The encoder writes these itself, or they describe the coding, or they are or point to previews of the dark photo.
UNCOPIED_SEGMENT = re.compile(
    rb"JF(IF|XX)|Adobe|Exif|ICC_PROF|MPF|FPXR|AVI1|http://ns.adobe.com/xap|Photoshop|.{0,8}\xff\xd8\xff", re.DOTALL
)
# These segments would be wrong for other pixels. They and the trailers go by their names for users.
OUTDATED_SEGMENTS = {
    "gain map": re.compile(rb"urn:iso:std:iso:ts:21496|AROT"),
    "content credentials": re.compile(rb"JP.{10}jumb", re.DOTALL),
}
TRAILERS = {"motion clip": b"MotionPhoto_Data", "gain map": b"hdrgainmap", "depth map": b"DualShot_DepthMap"}


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield the file's first picture. If it has further views, asking for the next frame refuses it."""
    with Image.open(file, formats=["JPEG"]) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        content = file.read()
        pixels = strictly_decoded(content, image.mode)
        if image.mode == "CMYK":
            pixels = None  # Pillow converts the inks
        frame = pillow.frame_of(image) if pixels is None else upright_frame(pixels, image.info)
        frame.info["format"] = "JPEG"
        _keep_segments(frame, cast(JpegImageFile, image))
        frame.left_out |= {name for name, mark in TRAILERS.items() if mark in content}
        yield frame

        # A phone's further images are previews, and depth or gain maps. A stereo camera's are pictures.
        entries = getattr(image, "mpinfo", {}).get(MULTI_PICTURE_ENTRIES, ())
        if any("Multi-Frame" in entry["Attribute"]["MPType"] for entry in entries):
            raise CSDError("it is a stereo or multi-view JPEG, and only one view could be kept")


def _keep_segments(frame: Frame, image: JpegImageFile) -> None:
    """Add to the frame's `info` the APP segments that Pillow has no keyword for, so that `write` can copy them."""
    frame.info["segments"] = []
    for marker, data in image.applist:
        outdated = {name for name, pattern in OUTDATED_SEGMENTS.items() if pattern.match(data)}
        frame.left_out |= outdated
        if data.startswith(PHOTOSHOP_PREFIX):
            frame.info["photoshop"] = frame.info.get("photoshop", b"") + data.removeprefix(PHOTOSHOP_PREFIX)
        elif marker.startswith("APP") and not outdated and not UNCOPIED_SEGMENT.match(data):
            app_number = int(marker.removeprefix("APP"))
            frame.info["segments"].append((app_number, data))
    if iptc := image.info.get("photoshop", {}).get(IPTC_RESOURCE_ID):
        frame.info["iptc"] = iptc


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Encode the picture with colour at full resolution, and with the segments that `read` kept."""
    info = frames[0].info
    segments = [_app_segment(app_number, data) for app_number, data in info.get("segments", [])]
    resources = _photoshop_resources(info)
    for start in range(0, len(resources), LONGEST_JPEG_SEGMENT):
        part = resources[start : start + LONGEST_JPEG_SEGMENT]
        segments.append(_app_segment(PHOTOSHOP_APP, PHOTOSHOP_PREFIX + part))
    pillow.write(frames, file, quality=pillow.QUALITY, subsampling="4:4:4", extra=b"".join(segments))


def _photoshop_resources(info: dict[str, Any]) -> bytes:
    """Return the frame's Photoshop resources, with one for its IPTC if that came from another format."""
    resources = info.get("photoshop", b"")
    iptc = info.get("iptc")
    if not iptc or IPTC_RESOURCE_PREFIX in resources:
        return resources
    empty_name = bytes(2)
    padding = bytes(len(iptc) % 2)
    return resources + IPTC_RESOURCE_PREFIX + empty_name + len(iptc).to_bytes(4, "big") + iptc + padding


def _app_segment(app_number: int, data: bytes) -> bytes:
    return struct.pack(">HH", APP0_MARKER + app_number, LENGTH_BYTES + len(data)) + data
