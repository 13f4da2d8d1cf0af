"""WebP, GIF and BMP, and the 8-bit frames of the other formats."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import cv2
from PIL import Image, ImageSequence

from csd_basicsr.errors import CSDError
from csd_basicsr.media.frames import Frame, check_size, upright_frame
from csd_basicsr.media.pil_modes import from_pil, plain_mode

QUALITY = 95
WEBP_METHOD = 2  # from 0, the fastest, to 6
LOSSLESS_WEBP_EFFORT = 25
GIF_TRAILER = b";"
GIF_CLEAR_AFTER_FRAME = 2  # one of the format's disposal methods
RAW_EXIF_KEY = "Raw profile type exif"  # ImageMagick keeps a PNG's EXIF in this text: three lines, then hexadecimal


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Yield the frames of a WebP, GIF or BMP file."""
    with Image.open(file, formats=("WEBP", "GIF", "BMP")) as image:
        check_size(image.width * image.height, pixel_limit)
        file.seek(0)
        content = file.read()
        # Pillow takes a cut in a GIF for the last frame's end.
        if image.format == "GIF" and GIF_TRAILER not in content[-16:]:
            raise CSDError("it is cut off")
        if image.format == "WEBP":
            yield from all_frames(image, pixel_limit, lossless=b"VP8L" in content)
        else:
            for frame in all_frames(image, pixel_limit):
                if b"XMP DataXMP" in content:
                    frame.left_out.add("a GIF's XMP")
                yield frame


def all_frames(image: Image.Image, pixel_limit: int, **save_options: Any) -> Iterator[Frame]:
    """Yield each frame of an open image. Its `info` also gets the format, how it loops, and `save_options`."""
    count = getattr(image, "n_frames", 1)
    for key in ("loop", "default_image"):
        if key in image.info:
            save_options[key] = image.info[key]
    for frame in ImageSequence.Iterator(image):
        check_size(frame.width * frame.height * count, pixel_limit)
        yield frame_of(frame, format=image.format, **save_options)


def frame_of(image: Image.Image, **save_options: Any) -> Frame:
    """Decode an open image's current frame, and add `save_options` to its `info`."""
    image.load()
    plain = plain_mode(image)
    frame = upright_frame(from_pil(plain), info_of(plain))
    frame.info |= save_options
    return frame


def info_of(image: Image.Image) -> dict[Any, Any]:
    """Return an image's metadata, with EXIF under its usual key even if ImageMagick stored it as text."""
    if text := image.info.get(RAW_EXIF_KEY):
        hexadecimal = text.split("\n", 3)[-1]
        return {"exif": bytes.fromhex(hexadecimal), **image.info}
    return image.info


def write(frames: list[Frame], file: BinaryIO, **defaults: Any) -> None:
    """Encode frames in the format that the first one's `info` names. That `info` overrides `defaults`."""
    first, *others = frames
    options = defaults | first.info
    if options["format"] == "BMP" and _channels_of(first) == 4:  # Pillow's header would not declare the alpha
        _, encoded = cv2.imencode(".bmp", cv2.cvtColor(first.pixels, cv2.COLOR_RGBA2BGRA))
        file.write(encoded.data)
        return

    if options["format"] == "WEBP":
        options["exact"] = True  # or the colours under transparent pixels would go
        options["method"] = WEBP_METHOD
        options.setdefault("quality", QUALITY)
        if options.get("lossless"):  # then the quality is only an effort
            options["quality"] = LOSSLESS_WEBP_EFFORT
    if options["format"] == "GIF" and _channels_of(frames[-1]) in (2, 4):
        options["disposal"] = GIF_CLEAR_AFTER_FRAME  # each frame is whole, so the one before must not show through
    if others:
        animated = others if options.get("default_image") else frames  # an APNG may start with a still
        options["duration"] = [frame.info.get("duration", 0) for frame in animated]
        options["save_all"] = True
        options["append_images"] = [Image.fromarray(frame.pixels) for frame in others]
    Image.fromarray(first.pixels).save(file, **options)


def _channels_of(frame: Frame) -> int:
    return 1 if frame.pixels.ndim == 2 else frame.pixels.shape[2]
