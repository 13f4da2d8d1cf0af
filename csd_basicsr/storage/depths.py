"""Applying the rule of `media/bit_depth.py` to the stored images of a set."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from csd_basicsr.errors import CSDError
from csd_basicsr.media.bit_depth import ALL_BITS, AMBIGUOUS_BITS, bits_needed, bits_of_set
from csd_basicsr.storage.images import StoredImage

# How a BMP, a JPEG, a WebP, a GIF, and a PNG of up to 8 bits begin. These need no decoding to be ruled out.
EIGHT_BIT_START = re.compile(rb"BM|\xff\xd8\xff|RIFF|GIF8|\x89PNG.{20}[\x01-\x08]", re.DOTALL)


def depth_of(lit: Sequence[StoredImage] = (), dark: Sequence[StoredImage] = ()) -> int | None:
    """Return how many bits a set's 16-bit pictures use, or None if it has none."""
    return bits_of_set(map(_bits_needed_by, [*lit, *dark]), has_well_lit=bool(lit))


def depth_of_results(results: Sequence[StoredImage], set_bits: int | None) -> int | None:
    """Return how many bits a method's results use: those of their data set, unless they need more."""
    needs = chain([set_bits], map(_bits_needed_by, results))
    return bits_of_set(needs, has_well_lit=set_bits == AMBIGUOUS_BITS)


def at_depth(image: StoredImage, bits: int | None) -> StoredImage:
    """Return the image so that its pixels are scaled from its set's bits, unless `prepare` has scaled them."""
    if image.record or bits in (None, ALL_BITS):
        return image
    return replace(image, bits=bits)


def as_one_set(lit: Sequence[StoredImage], dark: Sequence[StoredImage]) -> tuple[list[StoredImage], list[StoredImage]]:
    """Return the well-lit and the dark images of a set, with the depth of the whole set applied to them."""
    bits = depth_of(lit, dark)
    return [at_depth(image, bits) for image in lit], [at_depth(image, bits) for image in dark]


def has_eight_bits(image: StoredImage) -> bool:
    """Tell whether the image's header shows that it has no more than 8 bits."""
    with suppress(CSDError, OSError):
        return bool(EIGHT_BIT_START.match(image.first_bytes()))
    return False


def _bits_needed_by(image: StoredImage) -> int | None:
    """Return the fewest bits that a 16-bit picture fits, or None if it says nothing about its set's depth."""
    if image.record:
        return image.record.source_bits
    if image.bits != ALL_BITS:
        return image.bits  # its set has been judged already
    if has_eight_bits(image):
        return None
    try:
        return bits_needed(image.pixels())
    except CSDError:
        return None  # whoever checks or uses the image names it, together with the other bad ones
