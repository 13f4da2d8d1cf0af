"""The random crop, flips and darkening that the training sets share."""

import math
import random
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
import torch
from pydantic import Field

from csd_basicsr.geometry.padding import mirrored_to
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE, place_in, thumbnail
from csd_basicsr.host.options.values import Count, Number, Section
from csd_basicsr.media.pixels import Pixels, to_float, to_planes
from csd_basicsr.storage.pairs import Pair

FactorRange = Annotated[list[Annotated[Number, Field(ge=1)]], Field(min_length=2, max_length=2)]
Window = tuple[slice, slice]  # the rows and the columns of a part of an image

FLIP_CHANCE = 0.5
DARKEN_CHANCE = 0.5
NO_THUMBNAIL = np.full((1, 1, 3), np.nan, np.float32)  # stands in where the network reads none


class CropOptions(Section):
    """The keys of a data set that is cropped for training."""

    gt_size: Count
    darken: FactorRange | None = None


class Crop(NamedTuple):
    """The same part of a dark photo and of its reference, with a thumbnail of the whole dark photo.

    The two parts may stay integers until something needs floats, since floats take longer to move about.
    """

    low: Pixels
    high: Pixels
    thumbnail: Pixels
    place: tuple[float, ...]  # the part's top, left, height and width, as shares of the thumbnail's sides


def log_uniform(low: float, high: float) -> float:
    """Draw a number between two bounds, such that its logarithm is uniform."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


def random_window(image: Pixels, side: int) -> Window:
    """Draw a square within the image. It reaches past the bottom or the right of an image that is too small."""
    height, width = image.shape[:2]
    top = random.randint(0, max(height - side, 0))
    left = random.randint(0, max(width - side, 0))
    return slice(top, top + side), slice(left, left + side)


def full_window(image: Pixels) -> Window:
    """Return the window that covers the whole image."""
    height, width = image.shape[:2]
    return slice(0, height), slice(0, width)


def cropped_and_flipped(
    low: Pixels, high: Pixels, opt: dict[str, Any], scale: int = 1, with_thumbnail: bool = True
) -> Crop:
    """Return a random crop of a pair, randomly flipped. The reference is `scale` times as large as the dark image."""
    side = opt["gt_size"] // scale
    window = random_window(low, side)
    rows, columns = window
    high_rows = slice(rows.start * scale, rows.stop * scale)
    high_columns = slice(columns.start * scale, columns.stop * scale)
    crop = Crop(
        low=mirrored_to(low[window], side),
        high=mirrored_to(high[high_rows, high_columns], side * scale),
        thumbnail=thumbnail(low, THUMBNAIL_SIDE) if with_thumbnail else NO_THUMBNAIL,
        place=place_in(full_window(low), window),
    )
    return flipped(crop, opt)


def flipped(crop: Crop, opt: dict[str, Any]) -> Crop:
    """Flip and transpose a crop at random, as `use_hflip` and `use_rot` allow, and move its place to match.

    BasicSR's `augment` does the same to images, but leaves a transposed one slow to read.
    """
    images = [crop.low, crop.high, crop.thumbnail]
    top, left, height, width = crop.place
    if opt.get("use_hflip") and random.random() < FLIP_CHANCE:
        images = [cv2.flip(image, 1) for image in images]
        left = 1 - left - width
    if opt.get("use_rot") and random.random() < FLIP_CHANCE:
        images = [cv2.flip(image, 0) for image in images]
        top = 1 - top - height
    if opt.get("use_rot") and random.random() < FLIP_CHANCE:
        images = [cv2.transpose(image) for image in images]
        top, left = left, top
        height, width = width, height
    low, high, flipped_thumbnail = images
    return Crop(low, high, flipped_thumbnail, place=(top, left, height, width))


def darkened(crop: Crop, factor_range: list[float] | None) -> Crop:
    """Half of the time, divide the dark crop and its thumbnail by a random factor from the range."""
    if not factor_range or random.random() >= DARKEN_CHANCE:
        return crop
    factor = random.uniform(*factor_range)
    return crop._replace(low=to_float(crop.low, factor), thumbnail=crop.thumbnail / factor)


def training_sample(crop: Crop, pair: Pair) -> dict[str, Any]:
    """Return a crop as the dictionary that a model's `feed_data` takes."""
    return {
        "lq": _rgb_tensor(crop.low),
        "gt": _rgb_tensor(crop.high),
        "thumbnail": _rgb_tensor(crop.thumbnail),
        "place": torch.tensor(crop.place),
        "lq_path": pair.low.path,
        "gt_path": pair.high.path,
    }


def validation_sample(low: Pixels, high: Pixels, pair: Pair) -> dict[str, Any]:
    """Return two whole images as the dictionary that a model's `feed_data` takes."""
    return {"lq": _rgb_tensor(low), "gt": _rgb_tensor(high), "lq_path": pair.low.path, "gt_path": pair.high.path}


def _rgb_tensor(bgr: Pixels) -> torch.Tensor:
    """Turn (H, W, 3) BGR pixels of any type into a (3, H, W) RGB tensor in 0..1."""
    return torch.from_numpy(to_planes(bgr, reverse=True))
