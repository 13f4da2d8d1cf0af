"""Preparing a decoded photo for another format's codec, and noting what that format cannot hold."""

from typing import Any

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media import xmp
from csd_basicsr.media.colour_spaces import profile_for_channels
from csd_basicsr.media.formats import LONGEST_JPEG_SEGMENT, ImageFormat
from csd_basicsr.media.frames import Frame
from csd_basicsr.media.pixels import (
    UINT16_WHITE,
    Pixels,
    colours_of,
    has_alpha,
    on_background,
    to_bytes,
    to_float,
    without_lone_channel,
)

COMMON_METADATA = ("exif", "xmp", "dpi")
# The keys of `Frame.info` that only some formats have a place for, each with its name for users.
SPECIAL_METADATA = {"iptc": "IPTC", "comment": "comment", "bands": "further bands", "geo": "map coordinates"}


def converted(frames: list[Frame], target: ImageFormat) -> Frame:
    """Return a file's only frame, with the pixels and metadata that the target format can hold."""
    if len(frames) > 1:
        raise CSDError(f"it has {len(frames)} frames or pages, and only single pictures are converted")
    frame = frames[0]
    info, lost_metadata = _kept_metadata(frame, target)
    pixels, lost_channels = _kept_channels(np.atleast_3d(frame.pixels), target)
    if frame.profile:
        profile = profile_for_channels(frame.profile, is_grey=colours_of(pixels) == 1)
        if profile:
            info["icc_profile"] = profile
    info["format"] = target.name
    pixels = without_lone_channel(_in_target_depth(pixels, target))
    return Frame(pixels, info, frame.orientation, left_out=frame.left_out | lost_metadata | lost_channels)


def _kept_metadata(frame: Frame, target: ImageFormat) -> tuple[dict[str, Any], set[str]]:
    """Return the metadata that the target can hold, and the names of the rest."""
    info = {key: frame.info[key] for key in (*COMMON_METADATA, *target.holds) if key in frame.info}
    lost = {name for key, name in SPECIAL_METADATA.items() if key in frame.info and key not in target.holds}
    if frame.info.get("has_text"):
        lost.add("text")
    if "xmp" in info:
        info["xmp"] = xmp.without_properties(info["xmp"], xmp.EXTENSION_PROPERTY)
    if target.name == "JPEG":
        for key in ("exif", "xmp"):
            if len(info.get(key, b"")) > LONGEST_JPEG_SEGMENT:
                lost.add(f"oversized {key.upper()}")
                del info[key]
    return info, lost


def _kept_channels(pixels: Pixels, target: ImageFormat) -> tuple[Pixels, set[str]]:
    """Return the pixels in channels that the target has, and the names of what that loses."""
    lost = set()
    if has_alpha(pixels) and "alpha" not in target.holds:
        floats = to_float(pixels)
        if floats[..., -1].min() < 1:
            lost.add("transparency")
        pixels = on_background(floats, grey=1)
    if colours_of(pixels) == 1:
        layout = "grey_alpha" if has_alpha(pixels) else "grey"
        if layout not in target.holds:
            grey = pixels[..., :1]
            pixels = np.concatenate([grey, grey, pixels], axis=2)
    return pixels, lost


def _in_target_depth(pixels: Pixels, target: ImageFormat) -> Pixels:
    """Return the pixels in 8 bits, or in up to 16 if the target has that many."""
    if "high_depth" not in target.holds:
        return to_bytes(pixels)
    if pixels.dtype.kind == "f":
        return (to_float(pixels).clip(0, 1) * UINT16_WHITE).round().astype(np.uint16)
    return pixels
