"""Measuring how much a model changes a picture, which decides whether the file is better off as it is."""

import math

import numpy as np

from csd_basicsr.geometry.canvas import MOSTLY, picture_weights
from csd_basicsr.media.pixels import Pixels, colours_of, has_alpha, resized, to_float

MEASURED_PIXELS = 250_000
SAMPLED_PIXELS = 120_000
SMALLEST_SAMPLE_STEP = 3  # a denser sample would save little
SMALLEST_SAMPLE_SIDE = 100


def is_fine(change: float, min_change: float, scale: int) -> bool:
    """Say whether a picture that a model changes by so many grey levels, and enlarges by `scale`, needs nothing."""
    return change < min_change and scale == 1


def is_clearly_fine(sample_change: float, min_change: float) -> bool:
    """Say whether a sample changes so little that it speaks for its whole picture."""
    return sample_change < min_change / 2


def change_between(before: Pixels, after: Pixels) -> float:
    """Return the mean change in grey levels of 255, where there is a picture and not only its canvas.

    A large picture is measured on evenly spread rows.
    """
    height, width = before.shape[:2]
    if after.shape != before.shape:
        after = resized(after, height, width)
    row_step = (height * width // MEASURED_PIXELS) | 1  # odd, so as not to keep step with JPEG's blocks
    before = to_float(np.atleast_3d(before)[::row_step])
    after = to_float(np.atleast_3d(after)[::row_step])
    changes = np.abs(before - after)[..., : colours_of(before)]

    in_picture = picture_weights(before)
    if in_picture.min() == 1:
        mean = changes.mean()
    else:  # black that the model lifts counts too, wherever it shows
        opacity = before[..., -1] if has_alpha(before) else np.ones_like(in_picture)
        pixel_changes = changes.mean(axis=2)
        means = [np.average(pixel_changes, weights=weights) for weights in (in_picture, opacity) if weights.any()]
        mean = max(means, default=0)
    return round(255 * float(mean), 2)


def sample_of(pixels: Pixels) -> Pixels | None:
    """Return a miniature of the picture's own pixels, which keeps their noise, or None if it would save little.

    Rows and columns are drawn from stripes, so that no regular pattern can hide between them. A small subject on a
    canvas could, so such a picture has no sample either.
    """
    height, width = pixels.shape[:2]
    step = math.isqrt(height * width // SAMPLED_PIXELS)
    if step < SMALLEST_SAMPLE_STEP or min(height, width) < SMALLEST_SAMPLE_SIDE * step:
        return None
    random = np.random.default_rng(0)

    def one_from_each_stripe(length: int) -> Pixels:
        stripes = length // step
        return step * np.arange(stripes) + random.integers(step, size=stripes)

    rows = one_from_each_stripe(height)
    columns = one_from_each_stripe(width)
    sample = pixels[rows].take(columns, axis=1)
    is_mostly_canvas = picture_weights(to_float(np.atleast_3d(sample))).mean() < 1 - MOSTLY
    return None if is_mostly_canvas else sample
