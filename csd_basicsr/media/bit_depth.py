"""The one rule for 16-bit pictures that use only 10, 12 or 14 of their bits.

Cameras and microscopes store such values without scaling them, so the pictures look black. A set has the fewest bits
that all of its 16-bit pictures fit. The set decides as a whole, because a dark picture fits fewer bits than it has.
Most dark pictures of 16 bits fit 14. So a set has 14 only if it has well-lit pictures and uses the 14th bit.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels, colours_of

ALL_BITS = 16
SENSOR_BITS = (10, 12, 14)
AMBIGUOUS_BITS = 14  # unless the set has well-lit pictures
TOO_DIM_FOR_FOURTEEN = 13  # a set that fits these would be dim in 14 bits too, so nothing speaks against 16
BYTE_STEP = 257  # 8-bit values that were properly scaled to 16 bits are multiples of this
VALUES_PER_HOT_PIXEL = 1000  # a sensor has at most one fault in so many
SMALLEST_LIGHT = np.ones((3, 3), np.uint8)  # a bright spot of this size is a part of the picture


def bits_needed(pixels: Pixels) -> int | None:
    """Return the fewest bits that a picture fits, apart from hot pixels. One that is black or not 16-bit gives None."""
    if pixels.dtype != np.uint16:
        return None
    colours = pixels[..., : colours_of(pixels)]
    for bits in sorted([*SENSOR_BITS, TOO_DIM_FOR_FOURTEEN]):
        too_bright = colours > _white(bits)
        if not _are_hot_pixels(too_bright):
            continue
        values = colours[~too_bright]
        if not values.any():
            return None
        is_scaled_from_bytes = not (values % BYTE_STEP).any()
        return ALL_BITS if is_scaled_from_bytes else bits
    return ALL_BITS


def bits_of_set(needs: Iterable[int | None], has_well_lit: bool) -> int | None:
    """Return a set's bits, given what each picture needs, or None if no picture tells.

    Reading `needs` stops at the first picture that needs all 16.
    """
    most = 0
    for bits in filter(None, needs):
        most = max(bits, most)
        if most == ALL_BITS:
            break
    if most == TOO_DIM_FOR_FOURTEEN or (most == AMBIGUOUS_BITS and not has_well_lit):
        return ALL_BITS
    return most or None


def with_all_bits(pixels: Pixels, bits: int | None = None) -> Pixels:
    """Scale a 16-bit picture from its set's `bits` to all 16. Without `bits`, the picture is a set by itself."""
    if not bits:
        bits = bits_of_set([bits_needed(pixels)], has_well_lit=False)
    if pixels.dtype != np.uint16 or bits is None or bits == ALL_BITS:
        return pixels
    scaled = pixels.copy()
    colours = scaled[..., : colours_of(pixels)]
    np.minimum(colours, _white(bits), out=colours)  # a hot pixel would overflow
    colours <<= ALL_BITS - bits
    return scaled


def _white(bits: int) -> int:
    return 2**bits - 1


def _are_hot_pixels(too_bright: Pixels) -> bool:
    """Tell whether the marked values are so few and so scattered that they are faults of the sensor."""
    count = np.count_nonzero(too_bright)
    if count == 0:
        return True
    if count > too_bright.size // VALUES_PER_HOT_PIXEL:
        return False
    spots = too_bright.any(axis=2).astype(np.uint8)
    return not cv2.erode(spots, SMALLEST_LIGHT, borderValue=(0,)).any()
