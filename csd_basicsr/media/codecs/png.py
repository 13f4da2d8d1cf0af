"""PNG. Pillow has no 16-bit colour, so it sees to the metadata and to animations, and libpng to the rest."""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.frames import Frame, check_size, refuse_hdr, upright
from csd_basicsr.media.profiles import SRGB, profile_for, profile_of

SIGNATURE_ENDS_AT, BIT_DEPTH_AT, HEADER_ENDS_AT = 8, 24, 33
XMP_KEY = "XML:com.adobe.xmp"
CARRIED_CHUNKS = (b"cICP", b"gAMA", b"cHRM", b"sRGB", b"tIME")
USUAL_GAMMA = 2.2  # which programs write to mean sRGB


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    with Image.open(file, formats=["PNG"]) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        stored = _checked_chunks(content := file.read())
        if cicp := stored.get(b"cICP"):
            refuse_hdr(cicp[1])
        if content[BIT_DEPTH_AT] < 16:
            frames = list(pillow.all_frames(image, pixel_limit))
        elif getattr(image, "is_animated", False):
            raise CSDError("it is an animation of 16 bits, which could be kept only at 8")
        else:
            image.load()  # for the metadata that follows the pixels
            frames = [upright(imagecodecs.png_decode(content), pillow.info_of(image))]
        frames[0].info |= {"format": "PNG", "pnginfo": _chunks(image, stored), "has_text": bool(_texts(image))}
        if profile := profile_for(cicp[0], cicp[1]) if cicp else _profile_by_gamma(image):
            frames[0].info["implied_profile"] = profile
    return iter(frames)


def _profile_by_gamma(image: Image.Image) -> bytes | None:
    """Return what the gAMA and cHRM chunks describe. They count only where nothing else names the colour space."""
    if "srgb" in image.info or "icc_profile" in image.info or not image.info.get("gamma"):
        return None
    gamma = 1 / image.info["gamma"]
    chromaticities = image.info.get("chromaticity", SRGB)
    try:
        return profile_of(chromaticities, None if math.isclose(gamma, USUAL_GAMMA, abs_tol=0.05) else gamma)
    except RuntimeError, ValueError:
        return None  # viewers too ignore numbers that describe no colour space


def _checked_chunks(content: bytes) -> dict[bytes, bytes]:
    """The last of each kind. Pillow decodes pixels whatever their checksum, and drops chunks that it does not know."""
    stream, chunks = PngImagePlugin.ChunkStream(file := io.BytesIO(content)), {}
    file.seek(SIGNATURE_ENDS_AT)
    while file.tell() < len(content) and (header := stream.read())[0] != b"IEND":
        kind, _, length = header
        chunks[kind] = file.read(length)
        stream.crc(kind, chunks[kind])
    return chunks


def _texts(image: Any) -> dict[str, str]:
    """But for those that hold an orientation, and are written from the frame's own."""
    return {key: text for key, text in image.text.items() if key not in (XMP_KEY, "Raw profile type exif")}


def _chunks(image: Any, stored: dict[bytes, bytes]) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    for kind in filter(stored.get, CARRIED_CHUNKS):
        chunks.add(kind, stored[kind])
    for key, text in _texts(image).items():
        chunks.add_text(key, text)
    return chunks


def write(frames: list[Frame], file: BinaryIO) -> None:
    frame, *others = frames
    if xmp := frame.info.get("xmp"):
        frame.info.setdefault("pnginfo", PngImagePlugin.PngInfo()).add_itxt(XMP_KEY, xmp)
    if others:
        pillow.write(frames, file)
        return
    Image.new("L", (1, 1)).save(stub := io.BytesIO(), **frame.info)
    metadata = stub.getvalue()[HEADER_ENDS_AT : stub.getvalue().rindex(b"IDAT") - 4]
    # On photos, run-length coding after the Paeth filter is as small as the default, and several times as fast.
    pixels, png = np.ascontiguousarray(frame.pixels), imagecodecs.PNG
    encoded = memoryview(imagecodecs.png_encode(pixels, level=1, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH))
    file.writelines([encoded[:HEADER_ENDS_AT], metadata, encoded[HEADER_ENDS_AT:]])
