"""The small copy of a whole photo from which a network judges its exposure."""

from itertools import pairwise

import numpy as np

from csd_basicsr.media.pixels import Pixels, colours_of, has_alpha, premultiplied, resized, white_of

THUMBNAIL_SIDE = 48
STRIP_VALUES = 2**20  # so many values of a picture with alpha are turned into floats at a time


def thumbnail(pixels: Pixels, side: int) -> Pixels:
    """Return the mean of each of `side` by `side` cells, as floats in 0..1 without alpha.

    What is transparent counts as the mean of the rest.
    """
    height, width = pixels.shape[:2]

    # The rows are summed first, since OpenCV is slow to take means over the whole of a large picture.
    if has_alpha(pixels):
        strip_count = min(pixels.size // STRIP_VALUES + 1, width)
        strips = np.array_split(pixels, strip_count, axis=1)
        bands = np.hstack([_band_sums(premultiplied(strip), side) for strip in strips])
        white = 1
    else:
        bands = _band_sums(pixels, side)
        white = white_of(pixels)
    if width < side:  # OpenCV takes means only when it shrinks
        bands = bands.repeat(side // width + 1, axis=1)
    cells = resized(bands, side, side) * (side / height / white)
    if not has_alpha(pixels):
        return cells

    colours = colours_of(pixels)
    means = cells[..., :colours]
    opacity = cells[..., colours:]
    return means + (1 - opacity) * means.sum(axis=(0, 1)) / max(opacity.sum(), 1e-6)


def place_in(area: tuple[slice, slice], part: tuple[slice, slice]) -> tuple[float, ...]:
    """Return a part's top, left, height and width, as shares of an area's sides. Both are rows and columns."""
    area_rows, area_columns = area
    rows, columns = part
    area_height = area_rows.stop - area_rows.start
    area_width = area_columns.stop - area_columns.start
    return (
        (rows.start - area_rows.start) / area_height,
        (columns.start - area_columns.start) / area_width,
        (rows.stop - rows.start) / area_height,
        (columns.stop - columns.start) / area_width,
    )


def _band_sums(pixels: Pixels, count: int) -> Pixels:
    """Sum the rows in each of `count` equally tall bands. A row that an edge runs through is shared between two."""
    edges, remainders = np.divmod(np.arange(count + 1) * len(pixels), count)

    # Bytes add up several times faster in 16 bits, while those suffice.
    fits_16_bits = pixels.dtype == np.uint8 and len(pixels) <= 256 * count
    dtype = np.uint16 if fits_16_bits else np.float32
    whole_rows = np.empty((count, *pixels.shape[1:]), dtype)
    for band, (top, bottom) in zip(whole_rows, pairwise(edges.tolist()), strict=True):
        np.add.reduce(pixels[top:bottom], axis=0, dtype=dtype, out=band)
    sums = whole_rows.astype(np.float32, copy=False)

    # Each shared row has gone whole to the band below its edge, so the band above now gets its share.
    shares = pixels[edges[1:-1]].astype(np.float32)
    shares *= (remainders[1:-1] / count).astype(np.float32)[:, None, None]
    sums[:-1] += shares
    sums[1:] -= shares
    return sums
