"""Pixels that use fewer bits than their type has."""

import numpy as np

from csd_basicsr.media.pixels import Pixels, colours_of

WHITE = 2**16 - 1
SENSOR_WHITES = (2**10 - 1, 2**12 - 1)


def with_all_bits(pixels: Pixels) -> Pixels:
    """Cameras and microscopes store 10 or 12 bits in 16 without scaling them, which looks black."""
    if pixels.dtype != np.uint16:
        return pixels
    colours = pixels[..., : colours_of(pixels)]
    white = next((white for white in SENSOR_WHITES if white >= colours.max()), None)
    if not white or not (colours % 257).any():  # multiples of 257 are 8 bits, properly scaled
        return pixels
    return np.dstack([colours * np.uint16(WHITE // white), pixels[..., colours.shape[2] :]])
