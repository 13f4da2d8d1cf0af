"""PNG. Pillow has no 16-bit colour, so it sees to the metadata and to animations, and libpng to the rest."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.frames import Frame, check_size, refuse_hdr, upright

SIGNATURE_ENDS_AT, BIT_DEPTH_AT, HEADER_ENDS_AT = 8, 24, 33
COLOUR_CHUNKS = {"gamma": b"gAMA", "chromaticity": b"cHRM"}


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["PNG"]) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        cicp = _checked_chunks(content := file.read()).get(b"cICP")
        if cicp:
            refuse_hdr(cicp[1])
        if content[BIT_DEPTH_AT] < 16:
            frames = list(pillow.all_frames(image, pixel_limit))
        elif getattr(image, "is_animated", False):
            raise CSDError("it is an animation of 16 bits, which could be kept only at 8")
        else:
            image.load()  # for the metadata that follows the pixels
            frames = [upright(imagecodecs.png_decode(content), pillow.info_of(image))]
        frames[0].info |= {"format": "PNG", "pnginfo": _chunks(image, frames[0].info.get("xmp"), cicp)}
    return iter(frames)


def _checked_chunks(content: bytes) -> dict[bytes, bytes]:
    """The last of each kind. Pillow decodes pixels whatever their checksum, and drops chunks that it does not know."""
    stream, chunks = PngImagePlugin.ChunkStream(file := io.BytesIO(content)), {}
    file.seek(SIGNATURE_ENDS_AT)
    while file.tell() < len(content) and (header := stream.read())[0] != b"IEND":
        kind, _, length = header
        chunks[kind] = file.read(length)
        stream.crc(kind, chunks[kind])
    return chunks


def _chunks(image: Any, xmp: bytes | None, cicp: bytes | None) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    if cicp:
        chunks.add(b"cICP", cicp)
    for key, text in image.text.items():
        if key not in ("XML:com.adobe.xmp", "Raw profile type exif"):  # these hold the old orientation
            chunks.add_text(key, text)
    if xmp:
        chunks.add_itxt("XML:com.adobe.xmp", xmp)
    for key in COLOUR_CHUNKS.keys() & image.info.keys():
        chunks.add(COLOUR_CHUNKS[key], np.round(np.multiply(image.info[key], 1e5)).astype(">u4").tobytes())
    if "srgb" in image.info:
        chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    return chunks


def write(frames: list[Frame], file: BinaryIO) -> None:
    frame, *others = frames
    if others:
        pillow.write(frames, file)
        return
    Image.new("L", (1, 1)).save(stub := io.BytesIO(), **frame.info)
    metadata = stub.getvalue()[HEADER_ENDS_AT : stub.getvalue().rindex(b"IDAT") - 4]
    # On photos, run-length coding after the Paeth filter is as small as the default, and several times as fast.
    fast = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.PAETH}
    encoded = memoryview(imagecodecs.png_encode(np.ascontiguousarray(frame.pixels), **fast))
    file.writelines([encoded[:HEADER_ENDS_AT], metadata, encoded[HEADER_ENDS_AT:]])
