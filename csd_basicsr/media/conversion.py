"""A decoded photo, made ready for another format's codec."""

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media import xmp
from csd_basicsr.media.formats import ImageFormat
from csd_basicsr.media.frames import Frame
from csd_basicsr.media.pixels import colours_of, to_bytes, to_float
from csd_basicsr.media.profiles import fitted

ANYWHERE = ("exif", "xmp", "dpi")
# What only some formats have a place for, with its name for users.
PARTICULAR = {"iptc": "IPTC", "comment": "comment", "bands": "further bands", "geo": "map coordinates"}
JPEG_SEGMENT = 65000


def converted(frames: list[Frame], target: ImageFormat) -> Frame:
    (frame, *others), holds = frames, target.holds.split()
    if others:
        raise CSDError(f"it has {len(frames)} frames or pages, and only single pictures are converted")
    pixels, left_out = np.atleast_3d(frame.pixels), set(frame.left_out)
    info = {key: frame.info[key] for key in (*ANYWHERE, *holds) if key in frame.info}
    left_out |= {name for key, name in PARTICULAR.items() if key in frame.info and key not in holds}
    left_out |= {"text"} if frame.info.get("has_text") else set()
    if "xmp" in info:
        info["xmp"] = xmp.without(xmp.EXTENSION, info["xmp"])
    for key in ("exif", "xmp"):
        if target.name == "JPEG" and len(info.get(key, b"")) > JPEG_SEGMENT:
            left_out.add(f"oversized {key.upper()}")
            del info[key]

    if pixels.shape[2] > colours_of(pixels) and "alpha" not in holds:
        floats = to_float(pixels)
        left_out |= {"transparency"} if floats[..., -1].min() < 1 else set()
        pixels = 1 + (floats[..., :-1] - 1) * floats[..., -1:]
    if colours_of(pixels) == 1 and ("grey" if pixels.shape[2] == 1 else "grey_alpha") not in holds:
        pixels = np.concatenate([pixels[..., :1], pixels[..., :1], pixels], axis=2)
    if profile := frame.profile and fitted(frame.profile, is_grey=colours_of(pixels) == 1):
        info["icc_profile"] = profile
    if "deep" not in holds:
        pixels = to_bytes(pixels)
    elif pixels.dtype.kind == "f":
        pixels = (to_float(pixels).clip(0, 1) * 65535).round().astype(np.uint16)
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return Frame(pixels, info | {"format": target.name}, frame.turn, left_out)
