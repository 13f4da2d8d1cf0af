"""The random crop, flips and darkening that paired and unpaired training share."""

import random
from typing import Any

import numpy as np
from basicsr.data.transforms import augment, paired_random_crop

from csd_basicsr.host.images import Pixels, to_float


def cropped_and_flipped(low: Pixels, high: Pixels, opt: dict[str, Any], scale: int = 1) -> list[Pixels]:
    """The same part of both, as floats. An image smaller than the crop is mirrored outwards first."""
    lacking = [max(opt["gt_size"] // scale - side, 0) for side in low.shape[:2]]
    if any(lacking):
        low, high = _mirrored(low, lacking), _mirrored(high, [side * scale for side in lacking])
    high, low = paired_random_crop(high, low, opt["gt_size"] // scale * scale, scale)
    return augment([to_float(low), to_float(high)], opt.get("use_hflip"), opt.get("use_rot"))


def darkened(image: Pixels, factors: list[float] | None) -> Pixels:
    """Half the time, divided by a factor from the range."""
    return image / random.uniform(*factors) if factors and random.random() < 0.5 else image


def _mirrored(image: Pixels, extra: list[int]) -> Pixels:
    return np.pad(image, ((0, extra[0]), (0, extra[1]), (0, 0)), mode="symmetric")
