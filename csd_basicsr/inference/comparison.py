"""A picture of before and after, side by side."""

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.inference.claims import Output
from csd_basicsr.media.pixels import Pixels, colours_of, resized, shrunk, to_float

LONGEST_SIDE = 2048


def write_comparison(before: Pixels, after: Pixels, output: Output, profile: bytes | None = None) -> None:
    right = shrunk(after, LONGEST_SIDE)
    halves = [_as_shown(resized(before, *right.shape[:2])), _as_shown(right)]
    with output() as file:
        Image.fromarray(np.hstack(halves)).save(file, "JPEG", quality=92, icc_profile=profile)


def _as_shown(pixels: Pixels) -> Pixels:
    """In 8 bits, on a grey ground."""
    small = to_float(pixels)
    if small.shape[2] > colours_of(small):
        small = 0.5 + (small[..., :-1] - 0.5) * small[..., -1:]
    return cv2.convertScaleAbs(small.clip(0, 1), alpha=255)
