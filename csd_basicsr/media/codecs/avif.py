"""AVIF, through Pillow, which has 8 bits and does not pass on the colour tags."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.codecs.coded_colours import colour_tags
from csd_basicsr.media.colour_spaces import LINEAR_TRANSFER, profile_for_channels, profile_from_tags
from csd_basicsr.media.frames import Frame, refuse_hdr

HEADER_BYTES = 2**16
COLOUR_BOX = re.compile(rb"colrnclx\0(?P<primaries>.)\0(?P<transfer>.)", re.DOTALL)
HIGH_DEPTH_BOX = re.compile(rb"pixi\0{4}[\1\3][\x0a\x0c]")  # one or three channels, of 10 or 12 bits
GAIN_MAP_ITEM = b"tmap"
QUALITY = 85
SPEED = 8


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield the frames in 8 bits, each with a profile that stands for the file's colour tags."""
    with Image.open(file, formats=["AVIF"]) as image:
        file.seek(0)
        content = file.read()
        header, _, _ = content[:HEADER_BYTES].partition(b"mdat")
        if box := COLOUR_BOX.search(header):
            primaries = ord(box["primaries"])
            transfer = ord(box["transfer"])
        else:
            primaries, transfer = colour_tags(content)
        refuse_hdr(transfer)
        has_high_depth = bool(HIGH_DEPTH_BOX.search(header))
        if has_high_depth and transfer == LINEAR_TRANSFER:
            raise CSDError(
                "it is in linear light, whose shadows would be lost at 8 bits; convert it to PNG or TIFF first"
            )

        # Pillow cannot write the tags, so a profile takes their place.
        profile = image.info.get("icc_profile") or profile_from_tags(primaries, transfer)
        for frame in pillow.all_frames(image, pixel_limit):
            if not getattr(image, "is_animated", False):
                frame.info.pop("duration", None)
            if profile:
                frame.info["icc_profile"] = profile_for_channels(profile, is_grey=frame.pixels.ndim == 2)
            if GAIN_MAP_ITEM in header:
                frame.left_out.add("gain map")
            if has_high_depth:
                frame.left_out.add("bits beyond 8")
            yield frame


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Encode the frames with colour at full resolution. Grey stays grey, as its profile says."""
    is_grey = frames[0].pixels.ndim == 2
    pillow.write(frames, file, quality=QUALITY, speed=SPEED, subsampling="4:0:0" if is_grey else "4:4:4")
