"""Before and after: how much they differ, and a picture of them side by side."""

import io
import math

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.media.pixels import Pixels, colours_of, resized, shrunk, to_float

LONGEST_SIDE = 2048
MEASURED_PIXELS, SAMPLED_PIXELS = 250_000, 120_000


def change_between(before: Pixels, after: Pixels) -> float:
    """The mean, in grey levels of 255, over evenly spread rows of a large picture."""
    after = after if after.shape == before.shape else resized(after, *before.shape[:2])
    step = before.shape[0] * before.shape[1] // MEASURED_PIXELS | 1  # odd, so as not to keep step with JPEG's blocks
    first, second = (to_float(np.atleast_3d(each)[::step]) for each in (before, after))
    return round(255 * float(np.abs(first - second)[..., : colours_of(first)].mean()), 2)


def sample_of(pixels: Pixels) -> Pixels | None:
    """A miniature of the picture's own pixels, which keeps their noise. None if it would save little.

    Rows and columns are drawn from stripes, so that no regular pattern can hide between them.
    """
    if (step := math.isqrt(math.prod(pixels.shape[:2]) // SAMPLED_PIXELS)) < 3 or min(pixels.shape[:2]) < 100 * step:
        return None
    random = np.random.default_rng(0)
    rows, columns = (step * np.arange(n := side // step) + random.integers(step, size=n) for side in pixels.shape[:2])
    return pixels[rows].take(columns, axis=1)


def side_by_side(before: Pixels, after: Pixels, profile: bytes | None = None) -> bytes:
    """Return a JPEG of both pictures."""
    right = shrunk(after, LONGEST_SIDE)
    halves = [_as_shown(resized(before, *right.shape[:2])), _as_shown(right)]
    file = io.BytesIO()
    Image.fromarray(np.hstack(halves)).save(file, "JPEG", quality=92, icc_profile=profile)
    return file.getvalue()


def _as_shown(pixels: Pixels) -> Pixels:
    """In 8 bits, on a grey ground."""
    small = to_float(pixels)
    if small.shape[2] > colours_of(small):
        small = 0.5 + (small[..., :-1] - 0.5) * small[..., -1:]
    return cv2.convertScaleAbs(small.clip(0, 1), alpha=255)
