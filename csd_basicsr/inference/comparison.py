"""A picture of before and after, side by side."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from csd_basicsr.files import writing
from csd_basicsr.inference.pixels import Pixels, colours_of, white_of

LONGEST_SIDE = 2048


def write_comparison(before: Pixels, after: Pixels, path: Path, profile: bytes | None = None) -> None:
    shrink = min(LONGEST_SIDE / max(after.shape[:2]), 1)
    size = [max(round(side * shrink), 1) for side in after.shape[1::-1]]
    halves = [_as_shown(pixels, size) for pixels in (before, after)]
    with writing(path) as file:
        Image.fromarray(np.hstack(halves)).save(file, "JPEG", quality=92, icc_profile=profile)


def _as_shown(pixels: Pixels, size: list[int]) -> Pixels:
    """In 8 bits, on a grey ground."""
    resizable = pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels
    small = np.atleast_3d(cv2.resize(resizable, size, interpolation=cv2.INTER_AREA)) / np.float32(white_of(pixels))
    if small.shape[2] > colours_of(small):
        small = 0.5 + (small[..., :-1] - 0.5) * small[..., -1:]
    return cv2.convertScaleAbs(small.clip(0, 1), alpha=255)
