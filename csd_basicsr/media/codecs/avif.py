"""AVIF, through Pillow, which has 8 bits and does not pass on the colour tags."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.codecs.coded_colours import colour_tags
from csd_basicsr.media.frames import Frame, refuse_hdr
from csd_basicsr.media.profiles import LINEAR, fitted, profile_for

HEADER_BYTES = 2**16
COLOUR_TAGS = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)  # the primaries and the transfer
DEEP = re.compile(rb"pixi\0{4}[\1\3][\x0a\x0c]")
QUALITY, SPEED = 85, 8


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["AVIF"]) as image:
        file.seek(0)
        content = file.read()
        header = content[:HEADER_BYTES].partition(b"mdat")[0]
        tags = COLOUR_TAGS.search(header)
        primaries, transfer = map(ord, tags.groups()) if tags else colour_tags(content)
        refuse_hdr(transfer)
        is_deep = bool(DEEP.search(header))
        if is_deep and transfer == LINEAR:
            raise CSDError(
                "it is in linear light, whose shadows would be lost at 8 bits; convert it to PNG or TIFF first"
            )
        # Pillow cannot write the tags, so a profile takes their place.
        profile = image.info.get("icc_profile") or profile_for(primaries, transfer)
        for frame in pillow.all_frames(image, pixel_limit):
            if not getattr(image, "is_animated", False):
                frame.info.pop("duration", None)
            if profile:
                frame.info["icc_profile"] = fitted(profile, is_grey=frame.pixels.ndim == 2)
            found = {"gain map": b"tmap" in header, "bits beyond 8": is_deep}
            frame.left_out |= {name for name, is_there in found.items() if is_there}
            yield frame


def write(frames: list[Frame], file: BinaryIO) -> None:
    subsampling = "4:0:0" if frames[0].pixels.ndim == 2 else "4:4:4"  # grey stays grey, as its profile says
    pillow.write(frames, file, quality=QUALITY, speed=SPEED, subsampling=subsampling)
