"""JPEG, with the segments that describe its picture."""

import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.codecs.jpeg_damage import strictly_decoded
from csd_basicsr.media.frames import Frame, check_size, upright

MP_ENTRIES = 0xB002
PHOTOSHOP, IPTC_RESOURCE, LONGEST_SEGMENT = b"Photoshop 3.0\0", b"8BIM\4\4", 65000
# The encoder writes these itself, or they describe the coding, or they are or point to previews of the dark photo.
NOT_CARRIED = re.compile(
    rb"JF(IF|XX)|Adobe|Exif|ICC_PROF|MPF|FPXR|AVI1|http://ns.adobe.com/xap|Photoshop|.{0,8}\xff\xd8\xff", re.DOTALL
)
OUTDATED = {
    "gain map": re.compile(rb"urn:iso:std:iso:ts:21496|AROT"),
    "content credentials": re.compile(rb"JP.{10}jumb", re.DOTALL),
}
TRAILERS = {"motion clip": b"MotionPhoto_Data", "gain map": b"hdrgainmap", "depth map": b"DualShot_DepthMap"}


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["JPEG"]) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        pixels = strictly_decoded(content := file.read(), image.mode)
        frame = pillow.frame_of(image) if pixels is None or image.mode == "CMYK" else upright(pixels, image.info)
        frame.info["format"] = "JPEG"
        _add_segments(frame, image)
        frame.left_out |= {name for name, mark in TRAILERS.items() if mark in content}
        yield frame
        # A phone's further images are previews, and depth or gain maps. A stereo camera's are pictures.
        entries = getattr(image, "mpinfo", {}).get(MP_ENTRIES, ())
        if any("Multi-Frame" in entry["Attribute"]["MPType"] for entry in entries):
            raise CSDError("it is a stereo or multi-view JPEG, and only one view could be kept")


def _add_segments(frame: Frame, image: Any) -> None:
    """Those that Pillow has no keyword for are carried whole."""
    frame.info["segments"] = []
    for marker, data in image.applist:
        frame.left_out |= (outdated := {name for name, pattern in OUTDATED.items() if pattern.match(data)})
        if data.startswith(PHOTOSHOP):
            frame.info["photoshop"] = frame.info.get("photoshop", b"") + data.removeprefix(PHOTOSHOP)
        elif marker.startswith("APP") and not (outdated or NOT_CARRIED.match(data)):
            frame.info["segments"].append((int(marker.removeprefix("APP")), data))
    if iptc := image.info.get("photoshop", {}).get(0x0404):
        frame.info["iptc"] = iptc


def write(frames: list[Frame], file: BinaryIO) -> None:
    info = frames[0].info
    resources = info.get("photoshop", b"")
    if (iptc := info.get("iptc")) and IPTC_RESOURCE not in resources:
        resources += IPTC_RESOURCE + len(iptc).to_bytes(6, "big") + iptc + bytes(len(iptc) % 2)
    parts = [(13, PHOTOSHOP + resources[at : at + LONGEST_SEGMENT]) for at in range(0, len(resources), LONGEST_SEGMENT)]
    extra = (struct.pack(">HH", 0xFFE0 + n, len(data) + 2) + data for n, data in info.get("segments", []) + parts)
    pillow.write(frames, file, quality=pillow.QUALITY, subsampling="4:4:4", extra=b"".join(extra))
