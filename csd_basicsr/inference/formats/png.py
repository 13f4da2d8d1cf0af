"""PNG. Pillow has no 16-bit colour, so it sees to the metadata and to animations, and libpng to the rest."""

import io
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.formats import pillow
from csd_basicsr.inference.formats.photo import Photo, check_size, upright

BIT_DEPTH_AT, HEADER_ENDS_AT = 24, 33
COLOUR_CHUNKS = {"gamma": b"gAMA", "chromaticity": b"cHRM"}


def read(path: Path) -> Photo:
    content = path.read_bytes()
    with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
        if content[BIT_DEPTH_AT] < 16:
            photo = pillow.all_frames(image)
        elif getattr(image, "is_animated", False):
            raise CSDError("it is an animation of 16 bits, which could be kept only at 8")
        else:
            check_size(image.width * image.height)
            image.load()  # for the metadata that follows the pixels
            photo = Photo("PNG", [upright(imagecodecs.png_decode(content), pillow.info_of(image))])
        chunks = photo.options["pnginfo"] = PngImagePlugin.PngInfo()
        for key, text in image.text.items():  # type: ignore[attr-defined]
            if key not in ("XML:com.adobe.xmp", "Raw profile type exif"):  # these hold the old orientation
                chunks.add_text(key, text)
        if xmp := photo.frames[0].info.get("xmp"):
            chunks.add_itxt("XML:com.adobe.xmp", xmp)
        for key in COLOUR_CHUNKS.keys() & image.info.keys():
            chunks.add(COLOUR_CHUNKS[key], np.round(np.multiply(image.info[key], 1e5)).astype(">u4").tobytes())
        if "srgb" in image.info:
            chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    return photo


def write(photo: Photo, file: BinaryIO) -> None:
    if len(photo.frames) > 1:
        pillow.write(photo, file)
        return
    frame = photo.frames[0]
    Image.new("L", (1, 1)).save(stub := io.BytesIO(), "PNG", **frame.info, **photo.options)
    metadata = stub.getvalue()[HEADER_ENDS_AT : stub.getvalue().rindex(b"IDAT") - 4]
    # On photos, run-length coding after the Paeth filter is as small as the default, and several times as fast.
    fast = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.PAETH}
    encoded = memoryview(imagecodecs.png_encode(np.ascontiguousarray(frame.pixels), **fast))
    file.writelines([encoded[:HEADER_ENDS_AT], metadata, encoded[HEADER_ENDS_AT:]])
