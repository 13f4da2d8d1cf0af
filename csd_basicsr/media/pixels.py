"""Images as (H, W, C) arrays: uint8, uint16, or float in 0..1."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from csd_basicsr.errors import CSDError

Pixels = NDArray[Any]

OVERSHOOT = 0.5  # resampling leaves floats a little outside 0..1; more means another scale


def check_pixels(pixels: Pixels) -> None:
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size:
        raise CSDError(f"Expected a picture of shape (H, W), or (H, W, C) with 1 to 4 channels, got {pixels.shape}.")
    if pixels.dtype.kind != "f" and pixels.dtype.type not in (np.uint8, np.uint16):
        raise CSDError(f"Expected uint8, uint16 or float pixels, got {pixels.dtype}.")
    if pixels.dtype.kind == "f" and not -OVERSHOOT <= pixels.min() <= pixels.max() <= 1 + OVERSHOOT:
        raise CSDError(f"Float pixels must lie in 0..1, but these run from {pixels.min()} to {pixels.max()}.")


def white_of(pixels: Pixels) -> int:
    return 1 if pixels.dtype.kind == "f" else 2 ** (8 * pixels.itemsize - (pixels.dtype.kind == "i")) - 1


def colours_of(pixels: Pixels) -> int:
    """How many of the channels are not alpha."""
    return 1 if pixels.shape[2] < 3 else 3


def to_float(pixels: Pixels, darker: float = 1) -> Pixels:
    """A new float32 array in 0..1."""
    return np.divide(pixels, darker * white_of(pixels), dtype=np.float32)


def to_planes(pixels: Pixels, reverse: bool = False) -> Pixels:
    """(H, W, C) -> (C, H, W) in floats. OpenCV parts whole numbers several times faster than NumPy."""
    order = slice(None, None, -1 if reverse else 1)
    if pixels.dtype.kind == "f":
        return pixels.transpose(2, 0, 1)[order].astype(np.float32, order="C")
    planes, white = np.empty((pixels.shape[2], *pixels.shape[:2]), np.float32), np.float32(white_of(pixels))
    for plane, channel in zip(planes, cv2.split(pixels)[order], strict=True):
        np.divide(channel, white, out=plane)
    return planes


def to_bytes(pixels: Pixels) -> Pixels:
    return pixels if pixels.dtype == np.uint8 else (255 * to_float(pixels).clip(0, 1)).round().astype(np.uint8)


def shrunk(pixels: Pixels, longest_side: int) -> Pixels:
    """With the same proportions, and no longer than `longest_side`."""
    excess = max(max(pixels.shape[:2]) / longest_side, 1)
    return resized(pixels, *(max(round(side / excess), 1) for side in pixels.shape[:2]))


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    """Each new pixel is the mean of the area that it covers."""
    pixels = pixels.astype(np.float32 if pixels.dtype.kind == "f" else pixels.dtype, copy=False)  # no float16
    return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))


def premultiplied(pixels: Pixels) -> Pixels:
    floats = to_float(pixels)
    floats[..., :-1] *= floats[..., -1:]
    return floats
