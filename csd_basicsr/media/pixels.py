"""Images as (H, W, C) arrays: uint8, uint16, or float in 0..1."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from csd_basicsr.errors import CSDError

Pixels = NDArray[Any]

UINT16_WHITE = 2**16 - 1
OVERSHOOT = 0.5  # resampling leaves floats a little outside 0..1; more means another scale


def check_pixels(pixels: Pixels) -> None:
    """Refuse an array whose shape, type or range is not a picture's."""
    has_picture_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not has_picture_shape or not pixels.size:
        raise CSDError(f"Expected a picture of shape (H, W), or (H, W, C) with 1 to 4 channels, got {pixels.shape}.")
    is_float = pixels.dtype.kind == "f"
    if not is_float and pixels.dtype.type not in (np.uint8, np.uint16):
        raise CSDError(f"Expected uint8, uint16 or float pixels, got {pixels.dtype}.")
    if is_float and not -OVERSHOOT <= pixels.min() <= pixels.max() <= 1 + OVERSHOOT:
        raise CSDError(f"Float pixels must lie in 0..1, but these run from {pixels.min()} to {pixels.max()}.")


def white_of(pixels: Pixels) -> int:
    """Return the value that stands for white: 1 for floats, and otherwise the largest that the type holds."""
    if pixels.dtype.kind == "f":
        return 1
    bits = 8 * pixels.itemsize
    if pixels.dtype.kind == "i":
        bits -= 1  # the sign
    return 2**bits - 1


def colours_of(pixels: Pixels) -> int:
    """Return how many of the channels are not alpha: 1 for grey, or 3 for RGB."""
    return 1 if pixels.shape[2] < 3 else 3


def has_alpha(pixels: Pixels) -> bool:
    """Say whether an (H, W, C) picture ends with an alpha channel."""
    return pixels.shape[2] > colours_of(pixels)


def without_lone_channel(pixels: Pixels) -> Pixels:
    """Return (H, W, 1) pixels as (H, W), which is how encoders take grey. Others stay as they are."""
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def to_float(pixels: Pixels, darker: float = 1) -> Pixels:
    """Return a new float32 array in 0..1, divided by `darker` in the same pass."""
    return np.divide(pixels, darker * white_of(pixels), dtype=np.float32)


def to_planes(pixels: Pixels, reverse: bool = False) -> Pixels:
    """Return (H, W, C) pixels as float32 (C, H, W) in 0..1. `reverse` turns RGB into BGR, or back."""
    order = slice(None, None, -1 if reverse else 1)
    if pixels.dtype.kind == "f":
        return pixels.transpose(2, 0, 1)[order].astype(np.float32, order="C")
    height, width, channels = pixels.shape
    planes = np.empty((channels, height, width), np.float32)
    white = np.float32(white_of(pixels))
    # OpenCV splits integer channels several times faster than NumPy.
    for plane, channel in zip(planes, cv2.split(pixels)[order], strict=True):
        np.divide(channel, white, out=plane)
    return planes


def to_bytes(pixels: Pixels) -> Pixels:
    """Return the pixels clamped and rounded to uint8. Those that are uint8 already are not copied."""
    if pixels.dtype == np.uint8:
        return pixels
    return (255 * to_float(pixels).clip(0, 1)).round().astype(np.uint8)


def shrunk(pixels: Pixels, longest_side: int) -> Pixels:
    """Return the picture with the same proportions, and with no side longer than `longest_side`."""
    height, width = pixels.shape[:2]
    factor = max(height / longest_side, width / longest_side, 1)
    return resized(pixels, max(round(height / factor), 1), max(round(width / factor), 1))


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    """Return the picture at another size. Each new pixel is the mean of the area that it covers."""
    if pixels.dtype.kind == "f":
        pixels = pixels.astype(np.float32, copy=False)  # OpenCV resizes no float16
    return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))


def premultiplied(pixels: Pixels) -> Pixels:
    """Return a picture that has alpha as floats, with its colours multiplied by that alpha."""
    floats = to_float(pixels)
    floats[..., :-1] *= floats[..., -1:]
    return floats


def on_background(floats: Pixels, grey: float) -> Pixels:
    """Return the colours of a picture that has alpha, as they look on a background of this grey."""
    colours = floats[..., :-1]
    alpha = floats[..., -1:]
    return grey + (colours - grey) * alpha
