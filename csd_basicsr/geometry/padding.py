"""Mirroring a picture outwards, and where it then lies within its padding."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

if TYPE_CHECKING:
    from torch import Tensor


def rounded_up(side: int, multiple: int) -> int:
    return (side + multiple - 1) // multiple * multiple


def margin(size: int, padded: int) -> int:
    """Return the padding at the top or left, which is the smaller half."""
    # Not (padded - size) // 2, of which the ONNX exporter makes a negative quotient that it rounds the wrong way.
    return (padded + size) // 2 - size


def pad_pixels(pixels: Pixels, height: int, width: int) -> Pixels:
    """Mirror an (H, W, C) array outwards on all sides, as `padding_torch.pad_to` does a tensor."""
    rows, columns = pixels.shape[:2]
    top = margin(rows, height)
    left = margin(columns, width)
    padded = cv2.copyMakeBorder(pixels, top, height - rows - top, left, width - columns - left, cv2.BORDER_REFLECT_101)
    return np.atleast_3d(padded)


def mirrored_to(image: Pixels, side: int) -> Pixels:
    """Pad an image to at least `side` by `side`, by mirroring it at its bottom and its right."""
    height, width = image.shape[:2]
    below = max(side - height, 0)
    right = max(side - width, 0)
    if not (below or right):
        return image
    return np.pad(image, ((0, below), (0, right), (0, 0)), mode="symmetric")


def padded_place[Share: (float, Tensor)](
    place: Sequence[Share], size: Sequence[int], padded: Sequence[int]
) -> list[Share]:
    """Return an image's place in its photo once it is padded from `size` to `padded`.

    A place is the top, left, height and width, as shares of the photo's sides.
    """
    top, left, height, width = place
    rows, columns = size
    padded_rows, padded_columns = padded
    return [
        top - height * margin(rows, padded_rows) / rows,
        left - width * margin(columns, padded_columns) / columns,
        height * padded_rows / rows,
        width * padded_columns / columns,
    ]
