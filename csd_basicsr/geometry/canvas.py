"""Telling a subject from the transparent or black canvas that it lies on."""

from functools import reduce

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels, colours_of, has_alpha

BLACK = 0.5 / 255
SURROUNDINGS = np.ones((9, 9), np.uint8)  # black that is this near to anything else is part of the picture
SMALLEST_PATCH = np.ones((3, 3), np.uint8)  # in a thumbnail's cells
MOSTLY = 0.75


def picture_weights(floats: Pixels) -> Pixels:
    """Weigh each pixel, from 0 where there is only canvas to 1 where there is a picture: (H, W, C) -> (H, W)."""
    colours = colours_of(floats)
    brightest = reduce(np.maximum, (floats[..., colour] for colour in range(colours)))  # faster than max(axis=2)
    is_lit = (brightest > BLACK).astype(np.uint8)
    weights = cv2.dilate(is_lit, SURROUNDINGS).astype(np.float32)
    return weights * floats[..., -1] if has_alpha(floats) else weights


def without_black_canvas(thumbnail: Pixels) -> Pixels:
    """Give the cells of a black canvas the mean of the subject's, as transparent ones have.

    It is a canvas if it fills most cells, and the rest lie in patches. Stars and thin lines are no subject.
    """
    has_picture = thumbnail.any(axis=2)
    if has_picture.mean() > 1 - MOSTLY:
        return thumbnail
    in_patches = cv2.morphologyEx(has_picture.astype(np.uint8), cv2.MORPH_OPEN, SMALLEST_PATCH, borderValue=0)
    if in_patches.sum() <= MOSTLY * has_picture.sum():
        return thumbnail
    subjects_mean = thumbnail[has_picture].mean(axis=0)
    return np.where(has_picture[..., None], thumbnail, subjects_mean)
