"""Images as (H, W, C) arrays: uint8, uint16, or float in 0..1."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from csd_basicsr.errors import CSDError

Pixels = NDArray[Any]

OVERSHOOT = 0.5  # resampling leaves floats a little outside 0..1; more means another scale
STRIP_VALUES = 2**20  # are turned into floats at a time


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


def thumbnail(pixels: Pixels, side: int) -> Pixels:
    """The mean of each of `side` by `side` cells, in floats. What is transparent counts as the mean of the rest."""
    colours = colours_of(pixels)
    if pixels.shape[2] == colours:
        bands, white = _band_sums(pixels, side), white_of(pixels)
    else:
        strips = np.array_split(pixels, min(pixels.size // STRIP_VALUES + 1, pixels.shape[1]), axis=1)
        bands, white = np.hstack([_band_sums(premultiplied(strip), side) for strip in strips]), 1
    if (width := pixels.shape[1]) < side:  # OpenCV takes means only when it shrinks
        bands = bands.repeat(side // width + 1, axis=1)
    cells = resized(bands, side, side) * (side / len(pixels) / white)
    means, opacity = cells[..., :colours], cells[..., colours:]
    return means + (1 - opacity) * means.sum(axis=(0, 1)) / max(opacity.sum(), 1e-6) if opacity.size else means


def place_in(area: tuple[slice, slice], part: tuple[slice, slice]) -> tuple[float, ...]:
    """The top, left, height and width of some rows and columns, as shares of an area's sides."""
    axes = [(own, outer.start, outer.stop - outer.start) for own, outer in zip(part, area, strict=True)]
    starts = ((own.start - origin) / side for own, origin, side in axes)
    return *starts, *((own.stop - own.start) / side for own, _, side in axes)


def premultiplied(pixels: Pixels) -> Pixels:
    floats = to_float(pixels)
    floats[..., :-1] *= floats[..., -1:]
    return floats


def _band_sums(pixels: Pixels, count: int) -> Pixels:
    """Of `count` equally tall bands. A row that an edge runs through is shared between two."""
    rows, remainders = np.divmod(np.arange(count + 1) * len(pixels), count)
    # Bytes add up several times faster in 16 bits, while those suffice.
    dtype = np.uint16 if pixels.dtype == np.uint8 and len(pixels) <= 256 * count else np.float32
    whole = np.empty((count, *pixels.shape[1:]), dtype)
    for band, (top, bottom) in zip(whole, pairwise(rows.tolist()), strict=True):
        np.add.reduce(pixels[top:bottom], axis=0, dtype=dtype, out=band)
    sums = whole.astype(np.float32, copy=False)
    cut = pixels[rows[1:-1]].astype(np.float32)
    cut *= (remainders[1:-1] / count).astype(np.float32)[:, None, None]
    sums[:-1] += cut
    sums[1:] -= cut
    return sums
