"""PNG. Pillow has no 16-bit colour, so it sees to the metadata and to animations, and libpng to the rest."""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import imagecodecs
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import ChunkStream, PngImageFile, PngInfo

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs import pillow
from csd_basicsr.media.colour_spaces import SRGB, profile_from_chromaticities, profile_from_tags
from csd_basicsr.media.frames import Frame, check_size, refuse_hdr, upright_frame

# Offsets in a file.
SIGNATURE_ENDS_AT = 8
BIT_DEPTH_AT = 24
HEADER_ENDS_AT = 33

CHUNK_LENGTH_BYTES = 4  # they come before the chunk's type
XMP_KEY = "XML:com.adobe.xmp"
COPIED_CHUNKS = (b"cICP", b"gAMA", b"cHRM", b"sRGB", b"tIME")
USUAL_GAMMA = 2.2  # which programs write to mean sRGB


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Return the frames. The first one's `info` has the texts and colour chunks for `write` to copy."""
    with cast(PngImageFile, Image.open(file, formats=["PNG"])) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        content = file.read()
        chunks = _checked_chunks(content)
        cicp = chunks.get(b"cICP")  # the primaries, the transfer, and more
        if cicp:
            refuse_hdr(transfer=cicp[1])

        frames = _decode(image, content, pixel_limit)
        info = frames[0].info
        info["format"] = "PNG"
        info["pnginfo"] = _chunks_to_copy(image, chunks)
        info["has_text"] = bool(_plain_texts(image))
        profile = profile_from_tags(primaries=cicp[0], transfer=cicp[1]) if cicp else _profile_from_gamma(image)
        if profile:
            info["implied_profile"] = profile
    return iter(frames)


def _decode(image: PngImageFile, content: bytes, pixel_limit: int) -> list[Frame]:
    if content[BIT_DEPTH_AT] < 16:
        return list(pillow.all_frames(image, pixel_limit))
    if getattr(image, "is_animated", False):
        raise CSDError("it is an animation of 16 bits, which could be kept only at 8")
    image.load()  # for the metadata that follows the pixels
    return [upright_frame(imagecodecs.png_decode(content), pillow.info_of(image))]


def _profile_from_gamma(image: Image.Image) -> bytes | None:
    """Return what the gAMA and cHRM chunks describe. They count only where nothing else names the colour space."""
    if "srgb" in image.info or "icc_profile" in image.info or not image.info.get("gamma"):
        return None
    gamma = 1 / image.info["gamma"]
    means_srgb = math.isclose(gamma, USUAL_GAMMA, abs_tol=0.05)
    chromaticities = image.info.get("chromaticity", SRGB)
    try:
        return profile_from_chromaticities(chromaticities, None if means_srgb else gamma)
    except RuntimeError, ValueError:
        return None  # viewers too ignore numbers that describe no colour space


def _checked_chunks(content: bytes) -> dict[bytes, bytes]:
    """Test every chunk's checksum, and return the last chunk of each type.

    Pillow decodes pixels whatever their checksum, and drops the chunks that it does not know.
    """
    file = io.BytesIO(content)
    file.seek(SIGNATURE_ENDS_AT)
    stream = ChunkStream(file)
    chunks = {}
    while file.tell() < len(content):
        chunk_type, _position, length = stream.read()
        if chunk_type == b"IEND":
            break
        chunks[chunk_type] = file.read(length)
        stream.crc(chunk_type, chunks[chunk_type])
    return chunks


def _plain_texts(image: PngImageFile) -> dict[str, str]:
    """Return the text chunks other than XMP and EXIF. Those two hold an orientation, and so the frame has its own."""
    return {key: text for key, text in image.text.items() if key not in (XMP_KEY, pillow.RAW_EXIF_KEY)}


def _chunks_to_copy(image: PngImageFile, chunks: dict[bytes, bytes]) -> PngInfo:
    copies = PngInfo()
    for chunk_type in COPIED_CHUNKS:
        if data := chunks.get(chunk_type):
            copies.add(chunk_type, data)
    for key, text in _plain_texts(image).items():
        copies.add_text(key, text)
    return copies


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Encode an animation with Pillow, and a single picture with libpng."""
    first = frames[0]
    if packet := first.info.get("xmp"):
        first.info.setdefault("pnginfo", PngInfo()).add_itxt(XMP_KEY, packet)
    if len(frames) > 1:
        pillow.write(frames, file)
        return

    metadata = _metadata_chunks(first.info)
    # On photos, run-length coding after the Paeth filter is as small as the default, and several times as fast.
    encoded = imagecodecs.png_encode(
        np.ascontiguousarray(first.pixels),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    view = memoryview(encoded)
    file.writelines([view[:HEADER_ENDS_AT], metadata, view[HEADER_ENDS_AT:]])


def _metadata_chunks(info: dict[str, Any]) -> bytes:
    """Return the chunks that hold this metadata. Pillow writes them for a picture of one pixel, and we cut them out."""
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, **info)
    content = file.getvalue()
    pixels_start = content.rindex(b"IDAT") - CHUNK_LENGTH_BYTES
    return content[HEADER_ENDS_AT:pixels_start]
