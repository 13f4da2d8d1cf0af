"""PIL images in the modes that people have, as grey or RGB with or without alpha."""

import io

import numpy as np
from PIL import Image, ImageCms

from csd_basicsr.errors import CSDError
from csd_basicsr.media.colour_spaces import colour_model_of
from csd_basicsr.media.pixels import UINT16_WHITE, Pixels

GREY_MODES = ("1", "L", "LA", "La")


def plain_mode(image: Image.Image) -> Image.Image:
    """Return the picture with no palette, colour key or ink. A profile stays only where it still applies."""
    if image.mode.startswith(("I", "F")):  # grey of more than 8 bits
        return image
    if image.mode in ("CMYK", "LAB"):
        return _to_srgb(image)
    if image.has_transparency_data:
        mode = "LA" if image.mode in GREY_MODES else "RGBA"
    else:
        mode = "L" if image.mode in GREY_MODES else "RGB"
    return image if image.mode == mode else image.convert(mode)


def from_pil(image: Image.Image) -> Pixels:
    """Return the pixels of an image in a plain mode."""
    pixels = np.asarray(image)
    if image.mode != "I":
        return pixels
    if pixels.min() < 0 or pixels.max() > UINT16_WHITE:  # Pillow opens a 16-bit PGM in this mode
        raise CSDError("Expected at most 16 bits a pixel, got 32-bit integers.")
    return pixels.astype(np.uint16)


def _to_srgb(image: Image.Image) -> Image.Image:
    """Convert CMYK or Lab to sRGB, through the image's profile if it has one for its inks."""
    profile = image.info.get("icc_profile")
    if profile and image.mode == "CMYK" and colour_model_of(profile) == b"CMYK":
        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
        assert converted
    else:
        converted = image.convert("RGB")
    converted.info = {key: value for key, value in image.info.items() if key != "icc_profile"}
    return converted
