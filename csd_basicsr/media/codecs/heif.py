"""Reading and writing HEIC with pillow-heif. Its `nclx` profile names a colour space by the numbers of ITU-T H.273."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.codecs.coded_colours import colour_tags
from csd_basicsr.media.colour_spaces import UNSPECIFIED, profile_for_channels, profile_from_tags
from csd_basicsr.media.extras import require
from csd_basicsr.media.frames import Frame, check_size, refuse_hdr, upright_frame
from csd_basicsr.media.pixels import Pixels

if TYPE_CHECKING:
    from pillow_heif import HeifImage

QUALITY = 75  # on x265's scale, where it is a rate factor of 13
MODE_BY_CHANNELS = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
DEFAULT_MATRIX = {"matrix_coefficients": 6, "full_range_flag": 1}  # libheif's: BT.601, at full range

pillow_heif = require("pillow_heif", "HEIC", "pillow-heif")


def read(file: BinaryIO, pixel_limit: int) -> Iterator[Frame]:
    """Return a frame for each of the file's images, with the primary one first."""
    images = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    if "sequence" in images.mimetype:
        raise CSDError("it is a HEIF sequence, whose frames cannot be read")
    check_size(sum(image.size[0] * image.size[1] for image in images), pixel_limit)
    primary_first = sorted(images, key=lambda image: not image.info["primary"])
    return (_frame_of(image, _nclx_tags(image, file)) for image in primary_first)


def _nclx_tags(image: HeifImage, file: BinaryIO) -> dict[str, int]:
    """Return the image's colour tags: the container's, or else those in its coded picture."""
    if "nclx_profile" in image.info or "icc_profile" in image.info:
        return cast(dict[str, int], image.info.get("nclx_profile", {}))
    file.seek(0)
    primaries, transfer = colour_tags(file.read())
    if primaries == transfer == UNSPECIFIED:
        return {}
    return DEFAULT_MATRIX | {"color_primaries": primaries, "transfer_characteristics": transfer}


def _frame_of(image: HeifImage, tags: dict[str, int]) -> Frame:
    primaries = tags.get("color_primaries", UNSPECIFIED)
    transfer = tags.get("transfer_characteristics", UNSPECIFIED)
    refuse_hdr(transfer)

    frame = upright_frame(np.array(image), image.info, is_turned=True)
    frame.info["bit_depth"] = image.info["bit_depth"]
    frame.info["metadata"] = image.info.get("metadata", [])
    if tags:
        frame.info["nclx_profile"] = tags
    if "icc_profile" in frame.info:  # grey with alpha is decoded as RGB, which its grey profile does not fit
        frame.info["icc_profile"] = profile_for_channels(frame.info["icc_profile"], is_grey=frame.pixels.ndim == 2)
    if profile := profile_from_tags(primaries, transfer):
        frame.info["implied_profile"] = profile

    for auxiliary_type in cast(dict[str, list[int]], image.info.get("aux", {})):
        frame.left_out.add("gain map" if "gainmap" in auxiliary_type else "matte")
    if image.info.get("depth_images"):
        frame.left_out.add("depth map")
    return frame


def write(frames: list[Frame], file: BinaryIO) -> None:
    """Encode each frame as an image of one file."""
    container = pillow_heif.HeifFile()
    for frame in frames:
        pixels = np.atleast_3d(frame.pixels)
        height, width = pixels.shape[:2]
        image = container.add_frombytes(_mode_of(pixels), (width, height), pixels.tobytes())
        image.info |= frame.info
    container.save(file, quality=frames[0].info.get("quality", QUALITY), enc_params={"preset": "veryfast"})


def _mode_of(pixels: Pixels) -> str:
    """Return pillow-heif's name for the channels and the depth of these pixels."""
    mode = MODE_BY_CHANNELS[pixels.shape[2]]
    if pixels.dtype != np.uint16:
        return mode
    return "I;16" if mode == "L" else f"{mode};16"
