"""HEIC, whose decoder turns the pixels upright."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs.coded_colours import colour_tags
from csd_basicsr.media.extras import require
from csd_basicsr.media.frames import Frame, check_size, refuse_hdr, upright
from csd_basicsr.media.profiles import UNSPECIFIED, fitted, profile_for

QUALITY = 75  # on x265's scale, where it is a rate factor of 13
MODES = ("L", "LA", "RGB", "RGBA")
DEFAULT_MATRIX = {"matrix_coefficients": 6, "full_range_flag": 1}  # libheif's: BT.601, at full range

pillow_heif = require("pillow_heif", "HEIC", "pillow-heif")


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """The primary image comes first."""
    images = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    if "sequence" in images.mimetype:
        raise CSDError("it is a HEIF sequence, whose frames cannot be read")
    check_size(sum(image.size[0] * image.size[1] for image in images), pixel_limit)
    ordered = sorted(images, key=lambda image: not image.info["primary"])
    return (_frame(image, _colour_of(image, file)) for image in ordered)


def _colour_of(image: Any, file: BinaryIO) -> dict[str, int]:
    """Return the image's colour tags: the container's, or else those in its coded picture."""
    if "nclx_profile" in image.info or "icc_profile" in image.info:
        return image.info.get("nclx_profile", {})
    file.seek(0)
    primaries, transfer = colour_tags(file.read())
    if primaries == transfer == UNSPECIFIED:
        return {}
    return DEFAULT_MATRIX | {"color_primaries": primaries, "transfer_characteristics": transfer}


def _frame(image: Any, colour: dict[str, int]) -> Frame:
    transfer = colour.get("transfer_characteristics", UNSPECIFIED)
    refuse_hdr(transfer)
    frame = upright(np.array(image), image.info, is_turned=True)
    frame.info |= {"bit_depth": image.info["bit_depth"]} | ({"nclx_profile": colour} if colour else {})
    if "icc_profile" in frame.info:  # grey with alpha is decoded as RGB
        frame.info["icc_profile"] = fitted(frame.info["icc_profile"], is_grey=frame.pixels.ndim == 2)
    frame.info["metadata"] = image.info.get("metadata", [])
    if profile := profile_for(colour.get("color_primaries", UNSPECIFIED), transfer):
        frame.info["implied_profile"] = profile
    frame.left_out |= {"gain map" if "gainmap" in kind else "matte" for kind in image.info.get("aux", {})}
    frame.left_out |= {"depth map"} if image.info.get("depth_images") else set()
    return frame


def write(frames: list[Frame], file: BinaryIO) -> None:
    container = pillow_heif.HeifFile()
    for frame in frames:
        pixels, is_deep = np.atleast_3d(frame.pixels), frame.pixels.dtype == np.uint16
        mode = MODES[pixels.shape[2] - 1] + (";16" if is_deep else "")
        image = container.add_frombytes("I;16" if mode == "L;16" else mode, pixels.shape[1::-1], pixels.tobytes())
        image.info |= frame.info
    container.save(file, quality=frames[0].info.get("quality", QUALITY), enc_params={"preset": "veryfast"})
