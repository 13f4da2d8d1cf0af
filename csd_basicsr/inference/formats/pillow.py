"""JPEG, WebP, GIF and BMP, and the 8-bit frames of the other formats."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import cv2
from PIL import Image, ImageSequence

from csd_basicsr.errors import CSDError
from csd_basicsr.inference.formats.photo import Frame, Photo, check_size, upright
from csd_basicsr.inference.pictures import from_pil, plain_mode

QUALITY = 95
MP_ENTRIES = 0xB002


def read(path: Path) -> Photo:
    content = path.read_bytes()
    with Image.open(io.BytesIO(content), formats=("JPEG", "WEBP", "GIF", "BMP")) as image:
        if image.format in ("JPEG", "MPO"):
            # A phone's further images are previews, and depth or gain maps. A stereo camera's are pictures.
            entries = getattr(image, "mpinfo", {}).get(MP_ENTRIES, ())
            if any("Multi-Frame" in entry["Attribute"]["MPType"] for entry in entries):
                raise CSDError("it is a stereo or multi-view JPEG, and only one view could be kept")
            check_size(image.width * image.height)
            return Photo("JPEG", [_frame(image)], {"quality": QUALITY, "subsampling": "4:4:4"})
        if image.format == "GIF" and b";" not in content[-16:]:  # Pillow takes the cut for the last frame's end
            raise CSDError("it is cut off")
        photo = all_frames(image)
    if photo.format == "WEBP":
        lossless = b"VP8L" in content
        photo.options |= {"lossless": lossless, "exact": True, "quality": 25 if lossless else QUALITY, "method": 2}
    if photo.format == "GIF" and image.has_transparency_data:
        photo.options["disposal"] = 2  # each frame is whole, so the one before must not show through
    return photo


def all_frames(image: Image.Image) -> Photo:
    frames, count = [], getattr(image, "n_frames", 1)
    options = {str(key): image.info[key] for key in ("loop", "default_image") if key in image.info}
    check_size(image.width * image.height * count)
    for frame in ImageSequence.Iterator(image):
        check_size(frame.width * frame.height * count)
        frames.append(_frame(frame))
    return Photo(str(image.format), frames, options)


def _frame(image: Image.Image) -> Frame:
    image.load()
    plain = plain_mode(image)
    return upright(from_pil(plain), info_of(plain))


def info_of(image: Image.Image) -> dict[Any, Any]:
    if text := image.info.get("Raw profile type exif"):  # ImageMagick's way in a PNG: three lines, then hexadecimal
        return {"exif": bytes.fromhex(text.split("\n", 3)[-1]), **image.info}
    return image.info


def write(photo: Photo, file: BinaryIO) -> None:
    first, *others = photo.frames
    if photo.format == "BMP" and first.pixels.shape[2:] == (4,):  # Pillow's header would not declare the alpha
        file.write(cv2.imencode(".bmp", cv2.cvtColor(first.pixels, cv2.COLOR_RGBA2BGRA))[1].data)
        return
    options = first.info | photo.options
    if others:
        shown = photo.frames[options.get("default_image", 0) :]
        options["duration"] = [frame.info.get("duration", 0) for frame in shown]
        options |= {"save_all": True, "append_images": [Image.fromarray(frame.pixels) for frame in others]}
    Image.fromarray(first.pixels).save(file, photo.format, **options)
