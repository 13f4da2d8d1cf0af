"""The random crop, flips and darkening that the training sets share."""

import random
from typing import Annotated, Any

import numpy as np
from basicsr.data.transforms import augment, paired_random_crop
from basicsr.utils import img2tensor
from pydantic import Field

from csd_basicsr.host.options.values import Count, Number, Section
from csd_basicsr.media.pixels import Pixels, thumbnail, to_float
from csd_basicsr.networks.description import THUMBNAIL_SIDE
from csd_basicsr.storage.pairs import Pair

Factors = Annotated[list[Annotated[Number, Field(ge=1)]], Field(min_length=2, max_length=2)]


class CropOptions(Section):
    gt_size: Count
    darken: Factors | None = None


def cropped_and_flipped(low: Pixels, high: Pixels, opt: dict[str, Any], scale: int = 1) -> list[Pixels]:
    """The same part of both, and a thumbnail of all of `low`, as floats."""
    whole, side = thumbnail(low, THUMBNAIL_SIDE), opt["gt_size"] // scale
    high, low = paired_random_crop(mirrored_to(high, side * scale), mirrored_to(low, side), side * scale, scale)
    return flipped([to_float(low), to_float(high), whole], opt)


def flipped(images: list[Pixels], opt: dict[str, Any]) -> list[Pixels]:
    return augment(images, opt.get("use_hflip"), opt.get("use_rot"))


def darkened(images: list[Pixels], factors: list[float] | None) -> list[Pixels]:
    """Half the time, the dark crop and its thumbnail are divided by a factor from the range."""
    low, high, whole = images
    factor = random.uniform(*factors) if factors and random.random() < 0.5 else 1
    return [low / factor, high, whole / factor]


def mirrored_to(image: Pixels, side: int) -> Pixels:
    """Mirrored outwards, if it is smaller than a crop."""
    below, right = (max(side - length, 0) for length in image.shape[:2])
    return np.pad(image, ((0, below), (0, right), (0, 0)), mode="symmetric") if below or right else image


def as_sample(images: list[Pixels], pair: Pair) -> dict[str, Any]:
    tensors = dict(zip(("lq", "gt", "thumbnail"), img2tensor(images), strict=False))
    return tensors | {"lq_path": pair.low.path, "gt_path": pair.high.path}
