"""Drawing the comparison that `enhance --compare` writes: a picture before and after."""

import io

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.media.pixels import Pixels, has_alpha, on_background, resized, shrunk, to_float

LONGEST_SIDE = 2048  # of each half
JPEG_QUALITY = 92
BACKGROUND_GREY = 0.5


def side_by_side(before: Pixels, after: Pixels, profile: bytes | None = None) -> bytes:
    """Return a JPEG with the first picture on the left and the second on the right, at the same size."""
    right = shrunk(after, LONGEST_SIDE)
    height, width = right.shape[:2]
    left = resized(before, height, width)
    both = np.hstack([cv2.convertScaleAbs(opaque(half), alpha=255) for half in (left, right)])
    file = io.BytesIO()
    Image.fromarray(both).save(file, "JPEG", quality=JPEG_QUALITY, icc_profile=profile)
    return file.getvalue()


def opaque(pixels: Pixels) -> Pixels:
    """Return the picture as floats in 0..1, with grey behind whatever is transparent."""
    floats = to_float(pixels)
    if has_alpha(floats):
        floats = on_background(floats, BACKGROUND_GREY)
    return floats.clip(0, 1)
