"""The random crop, flips and darkening that the training sets share."""

import random
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
import torch
from pydantic import Field

from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE, place_in, thumbnail
from csd_basicsr.host.options.values import Count, Number, Section
from csd_basicsr.media.pixels import Pixels, to_float, to_planes
from csd_basicsr.storage.pairs import Pair

Factors = Annotated[list[Annotated[Number, Field(ge=1)]], Field(min_length=2, max_length=2)]
Window = tuple[slice, slice]
NO_THUMBNAIL = np.full((1, 1, 3), np.nan, np.float32)


class CropOptions(Section):
    gt_size: Count
    darken: Factors | None = None


class Crop(NamedTuple):
    """The same part of a dark photo and of its reference, with a thumbnail of all of the dark one.

    The parts may stay whole numbers until something needs floats, since those take longer to move about.
    """

    low: Pixels
    high: Pixels
    whole: Pixels
    place: tuple[float, ...]  # the part's top, left, height and width, as shares of the thumbnail's sides


def random_window(image: Pixels, side: int) -> Window:
    top, left = (random.randint(0, max(length - side, 0)) for length in image.shape[:2])
    return slice(top, top + side), slice(left, left + side)


def all_of(image: Pixels) -> Window:
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def cropped_and_flipped(low: Pixels, high: Pixels, opt: dict[str, Any], scale: int = 1, with_view: bool = True) -> Crop:
    side = opt["gt_size"] // scale
    rows, columns = window = random_window(low, side)
    enlarged = np.s_[rows.start * scale : rows.stop * scale, columns.start * scale : columns.stop * scale]
    parts = mirrored_to(low[window], side), mirrored_to(high[enlarged], side * scale)
    whole = thumbnail(low, THUMBNAIL_SIDE) if with_view else NO_THUMBNAIL
    return flipped(Crop(*parts, whole, place_in(all_of(low), window)), opt)


def flipped(crop: Crop, opt: dict[str, Any]) -> Crop:
    """As BasicSR's `augment` does, which leaves a transposed image slow to read."""
    images, (top, left, height, width) = list(crop[:3]), crop.place
    if opt.get("use_hflip") and random.random() < 0.5:
        images, left = [cv2.flip(image, 1) for image in images], 1 - left - width
    if opt.get("use_rot") and random.random() < 0.5:
        images, top = [cv2.flip(image, 0) for image in images], 1 - top - height
    if opt.get("use_rot") and random.random() < 0.5:
        images, top, left, height, width = [cv2.transpose(image) for image in images], left, top, width, height
    low, high, whole = images
    return Crop(low, high, whole, (top, left, height, width))


def darkened(crop: Crop, factors: list[float] | None) -> Crop:
    """Half the time, the dark crop and its thumbnail are divided by a factor from the range."""
    if not (factors and random.random() < 0.5):
        return crop
    factor = random.uniform(*factors)
    return crop._replace(low=to_float(crop.low, factor), whole=crop.whole / factor)


def mirrored_to(image: Pixels, side: int) -> Pixels:
    """Mirrored outwards, if it is smaller than a crop."""
    below, right = (max(side - length, 0) for length in image.shape[:2])
    return np.pad(image, ((0, below), (0, right), (0, 0)), mode="symmetric") if below or right else image


def as_sample(images: Crop | tuple[Pixels, Pixels], pair: Pair) -> dict[str, Any]:
    planes = (to_planes(image, reverse=True) for image in images[:3])
    tensors = dict(zip(("lq", "gt", "thumbnail"), map(torch.from_numpy, planes), strict=False))
    place = {"place": torch.tensor(images.place)} if isinstance(images, Crop) else {}
    return tensors | place | {"lq_path": pair.low.path, "gt_path": pair.high.path}
