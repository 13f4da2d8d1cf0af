"""The small copy of a whole photo from which a network judges its exposure."""

from itertools import pairwise

import numpy as np

from csd_basicsr.media.pixels import Pixels, colours_of, premultiplied, resized, white_of

THUMBNAIL_SIDE = 48
STRIP_VALUES = 2**20  # are turned into floats at a time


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
