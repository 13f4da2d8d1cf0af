"""Telling whether two exposures show one scene from one place. Frames are grey, in floats, and of equal size."""

import math

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

MOST_SHIFT = 1.5  # pixels
LEAST_RESPONSE = 0.1  # of the phase correlation, below which its shift means nothing
GRID = 3  # frames are also compared in this many tiles along each side
SMALLEST_TILE = 32  # pixels

# Details are compared only where the darker frame is above black and the lighter one below white.
BLACK = 3 / 255
WHITE = 245 / 255
LEAST_EXPOSED_SHARE = 0.1
DETAILS_ALONG_SIDE = 400  # the size of the compared details is the frame's longer side divided by this
# The details of real dark photos and their references correlate by over 0.7, and those of unrelated ones by under 0.1.
LEAST_CORRELATION = 0.3


def misalignment(darker: Pixels, lighter: Pixels) -> str:
    """Return what keeps two frames from being fused, or an empty string."""
    frame_shift = _shift(darker, lighter)
    if frame_shift is not None and frame_shift > MOST_SHIFT:
        return "the camera moved between its frames"

    tile_shifts = map(_shift, _tiles(darker), _tiles(lighter), strict=True)
    measured = [shift for shift in tile_shifts if shift is not None]
    moved = sum(shift > MOST_SHIFT for shift in measured)
    still = len(measured) - moved
    most_are_still = still > GRID**2 // 2
    if not most_are_still and _are_unlike(darker, lighter):
        return "its frames show different scenes, or the camera moved or zoomed between them"
    if moved > max(still, 1):  # a zoom or a turn leaves only the centre in place
        return "the camera moved or zoomed between its frames"
    return ""


def details(grey: Pixels, sigma: float) -> Pixels:
    """Return the edges and textures of about this size, which depend little on the exposure."""
    tones = np.sqrt(grey.clip(0))
    return np.asarray(_blurred(tones, sigma) - _blurred(tones, 3 * sigma))


def _blurred(grey: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(grey, (0, 0), sigma)


def _shift(darker: Pixels, lighter: Pixels) -> float | None:
    """Return by how many pixels one picture is shifted against the other, or None if they do not match at all."""
    if min(darker.shape) < 2:
        return None
    window = cv2.createHanningWindow(darker.shape[::-1], cv2.CV_32F)
    shift, response = cv2.phaseCorrelate(np.sqrt(darker), np.sqrt(lighter), window)
    return math.hypot(*shift) if response > LEAST_RESPONSE else None


def _tiles(frame: Pixels) -> list[Pixels]:
    """Cut a frame into a grid of tiles, or into none if they would be too small."""
    if min(frame.shape) < GRID * SMALLEST_TILE:
        return []
    return [tile for band in np.array_split(frame, GRID) for tile in np.array_split(band, GRID, axis=1)]


def _are_unlike(darker: Pixels, lighter: Pixels) -> bool:
    """Say whether the frames' details differ. Frames that are nearly all black or white give no evidence of that."""
    sigma = max(max(darker.shape) / DETAILS_ALONG_SIDE, 0.5)
    exposed = (_blurred(darker, sigma) > BLACK) & (_blurred(lighter, sigma) < WHITE)
    if exposed.mean() < LEAST_EXPOSED_SHARE:
        return False
    first = details(darker, sigma)[exposed]
    second = details(lighter, sigma)[exposed]
    # The correlation is compared without dividing by the norms, which may be zero.
    return bool(first @ second < LEAST_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))
