"""A decoded image, page or frame of an animation: upright pixels, and what is to be kept beside them."""

import re
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.exif import straightened
from csd_basicsr.media.pixels import Pixels

MOST_PIXELS = 256_000_000  # in all of a file's frames
HDR_TRANSFERS = (16, 18)  # PQ and HLG, as ITU-T H.273 numbers them
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit would refuse a 200 MP phone's photos

# For each EXIF orientation: whether to swap the axes, and then the direction of the rows and of the columns.
TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}
ICC_TRANSFER = re.compile(rb"cicp\0{4}[^\0](.)\0", re.DOTALL)  # after the primaries, and before the matrix of RGB
XMP_ORIENTATION = re.compile(rb'(tiff:Orientation(?:="|>))\d')
XMP_OF_ATTACHMENTS = re.compile(rb"Container:Directory|hdrgm:|GCamera:M|GDepth:|HasExtendedXMP")


class TooLargeError(CSDError):
    """A file holds more pixels than the caller allows."""


@dataclass
class Frame:
    pixels: Pixels
    info: dict[str, Any] = field(default_factory=dict)  # for the encoder, by Pillow's keys such as icc_profile


def check_size(pixels: int, limit: int = MOST_PIXELS) -> None:
    if pixels > limit:
        raise TooLargeError(f"it has {pixels / 1e6:.0f} megapixels or more, and the limit is {limit // 10**6}")


def refuse_hdr(transfer: int | None) -> None:
    if transfer in HDR_TRANSFERS:
        raise CSDError("it is HDR (PQ or HLG); convert it to SDR first")


def upright(pixels: Pixels, info: dict[Any, Any], is_turned: bool = False) -> Frame:
    """Turn the pixels as the EXIF says, unless the decoder has, and make the metadata say that they are upright."""
    info = {key: info[key] for key in ("icc_profile", "dpi", "duration", "exif", "comment", "xmp") if info.get(key)}
    if tag := ICC_TRANSFER.search(info.get("icc_profile", b"")):
        refuse_hdr(ord(tag[1]))
    orientation = 1
    if "exif" in info:
        info["exif"], orientation = straightened(info["exif"])
    xmp = info.pop("xmp", None)
    # A gain map or a motion clip is not carried over, so nothing may point to one.
    if isinstance(xmp, bytes) and not XMP_OF_ATTACHMENTS.search(xmp):
        info["xmp"] = XMP_ORIENTATION.sub(rb"\g<1>1", xmp) if is_turned or orientation in TURNS else xmp
    if orientation in TURNS and not is_turned:
        swapped, rows, columns = TURNS[orientation]
        pixels = (pixels.swapaxes(0, 1) if swapped else pixels)[::rows, ::columns]
    return Frame(pixels, info)
