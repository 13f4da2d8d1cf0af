"""Telling whether two exposures show one scene from one place. Frames are grey, in floats, and of equal size."""

import math

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

MOST_SHIFT = 1.5  # pixels
LEAST_RESPONSE = 0.1  # of the phase correlation, below which its shift means nothing
GRID, SMALLEST_TILE = 3, 32
BLACK, WHITE, LEAST_EXPOSED_SHARE = 3 / 255, 245 / 255, 0.1
DETAILS_ALONG_SIDE = 400
# The details of real dark photos and their references correlate by over 0.7, and those of unrelated ones by under 0.1.
LEAST_CORRELATION = 0.3


def misalignment(darker: Pixels, lighter: Pixels) -> str:
    """Return what keeps two frames from being fused, or an empty string."""
    whole = _shift(darker, lighter)
    shifts = [shift for shift in map(_shift, _tiles(darker), _tiles(lighter), strict=True) if shift is not None]
    moved = sum(shift > MOST_SHIFT for shift in shifts)
    still = len(shifts) - moved
    if whole is not None and whole > MOST_SHIFT:
        return "the camera moved between its frames"
    if still <= GRID**2 // 2 and _are_unlike(darker, lighter):
        return "its frames show different scenes, or the camera moved or zoomed between them"
    if moved > max(still, 1):  # a zoom or a turn leaves only the centre in place
        return "the camera moved or zoomed between its frames"
    return ""


def details(grey: Pixels, sigma: float) -> Pixels:
    """Return the edges and textures of about this size, which depend little on the exposure."""
    tones = np.sqrt(grey.clip(0))
    return np.asarray(cv2.GaussianBlur(tones, (0, 0), sigma) - cv2.GaussianBlur(tones, (0, 0), 3 * sigma))


def _shift(darker: Pixels, lighter: Pixels) -> float | None:
    """Return by how many pixels one picture is shifted against the other, or None if they do not match at all."""
    if min(darker.shape) < 2:
        return None
    window = cv2.createHanningWindow(darker.shape[::-1], cv2.CV_32F)
    shift, response = cv2.phaseCorrelate(np.sqrt(darker), np.sqrt(lighter), window)
    return math.hypot(*shift) if response > LEAST_RESPONSE else None


def _tiles(frame: Pixels) -> list[Pixels]:
    if min(frame.shape) < GRID * SMALLEST_TILE:
        return []
    return [tile for band in np.array_split(frame, GRID) for tile in np.array_split(band, GRID, axis=1)]


def _are_unlike(darker: Pixels, lighter: Pixels) -> bool:
    """Compare the details where both frames have some. One that is nearly all black or white is no evidence."""
    sigma = max(max(darker.shape) / DETAILS_ALONG_SIDE, 0.5)
    exposed = (cv2.GaussianBlur(darker, (0, 0), sigma) > BLACK) & (cv2.GaussianBlur(lighter, (0, 0), sigma) < WHITE)
    if exposed.mean() < LEAST_EXPOSED_SHARE:
        return False
    first, second = details(darker, sigma)[exposed], details(lighter, sigma)[exposed]
    return bool(first @ second < LEAST_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))
