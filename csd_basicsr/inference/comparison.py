"""Before and after: how much they differ, and a picture of them side by side."""

import io
import math

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.geometry.canvas import MOSTLY, picture_weights
from csd_basicsr.media.pixels import Pixels, colours_of, resized, shrunk, to_float

LONGEST_SIDE = 2048
MEASURED_PIXELS, SAMPLED_PIXELS = 250_000, 120_000


def change_between(before: Pixels, after: Pixels) -> float:
    """Return the mean change in grey levels of 255, where there is a picture and not only its canvas.

    A large picture is measured on evenly spread rows.
    """
    after = after if after.shape == before.shape else resized(after, *before.shape[:2])
    step = before.shape[0] * before.shape[1] // MEASURED_PIXELS | 1  # odd, so as not to keep step with JPEG's blocks
    first, second = (to_float(np.atleast_3d(each)[::step]) for each in (before, after))
    colours = colours_of(first)
    changes = np.abs(first - second)[..., :colours]
    weights = picture_weights(first)
    if weights.min() == 1:
        return round(255 * float(changes.mean()), 2)
    # Black that the model lifts counts too, wherever it shows.
    opacity = first[..., -1] if first.shape[2] > colours else np.ones_like(weights)
    means = (np.average(changes.mean(axis=2), weights=each) for each in (weights, opacity) if each.any())
    return round(255 * float(max(means, default=0)), 2)


def sample_of(pixels: Pixels) -> Pixels | None:
    """A miniature of the picture's own pixels, which keeps their noise. None if it would save little.

    Rows and columns are drawn from stripes, so that no regular pattern can hide between them. A small subject on a
    canvas could, so such a picture has no sample either.
    """
    if (step := math.isqrt(math.prod(pixels.shape[:2]) // SAMPLED_PIXELS)) < 3 or min(pixels.shape[:2]) < 100 * step:
        return None
    random = np.random.default_rng(0)
    rows, columns = (step * np.arange(n := side // step) + random.integers(step, size=n) for side in pixels.shape[:2])
    sample = pixels[rows].take(columns, axis=1)
    is_mostly_canvas = picture_weights(to_float(np.atleast_3d(sample))).mean() < 1 - MOSTLY
    return None if is_mostly_canvas else sample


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
