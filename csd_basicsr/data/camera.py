"""What a camera, and whoever passes its picture on, does to a clean scene. Images are float BGR in 0..1."""

import math
import random
from functools import cache

import cv2
import numpy as np

from csd_basicsr.data.augmentation import Crop
from csd_basicsr.data.nights import log_uniform
from csd_basicsr.media.pixels import Pixels

TINY = 0.01
GRAIN = 0.1  # the share of the grey noise that the reference keeps, so that surfaces do not turn to wax
JPEG_BLOCK = 16
STOCK = 2**21


def photographed(crop: Crop) -> Crop:
    """The dark image with a sensor's noise, 8 bits and often JPEG, and the reference with a little of that grain."""
    dark, reference = crop.low, crop.high
    levels = dark * 255 + _noise(len(dark)) * (log_uniform(0.15, 3.5) * (0.6 + 2 * np.sqrt(dark)))
    pixels = (levels + 0.5).clip(0, 255).astype(np.uint8)
    noisy = (_compressed(pixels) if random.random() < 0.5 else pixels) / np.float32(255)
    grain, before, after = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (noisy - dark, dark, reference))
    reference = (reference + cv2.merge([GRAIN * grain * (after + TINY) / (before + TINY)] * 3)).clip(0, 1)
    return crop._replace(low=noisy, high=reference)


def _noise(side: int) -> Pixels:
    noise, grey, share = _normal(side, side, 3), _normal(side, side), random.random()  # from coloured to grey
    noise = cv2.addWeighted(noise, 1 - share, cv2.merge([grey] * 3), share, 0)
    if random.random() < 0.7:  # demosaicing and a camera's own denoising make the grain coarse
        sigma = random.uniform(0.4, 1.3)
        noise = cv2.GaussianBlur(noise, (5, 5), sigma) * (1 + sigma)
    if random.random() < 0.5:  # and leave blotches of colour
        cells = max(round(side / log_uniform(3, 12)), 1)
        blotches = _normal(cells, cells, 3) * np.array([1, 0.3, 0.8], np.float32)
        noise = noise + random.uniform(0, 0.6) * cv2.resize(blotches, (side, side), interpolation=cv2.INTER_CUBIC)
    return noise


def _normal(*shape: int) -> Pixels:
    """A random stretch of numbers that were drawn once, since drawing is slow."""
    count = math.prod(shape)
    start = random.randrange(STOCK)
    return _stock(STOCK * math.ceil(count / STOCK + 1))[start : start + count].reshape(shape)


@cache
def _stock(count: int) -> Pixels:
    return np.random.default_rng(0).standard_normal(count, np.float32)


def _compressed(pixels: Pixels) -> Pixels:
    """Shifted, since a real photo's blocks are wherever it was cropped."""
    top, left = random.randrange(JPEG_BLOCK), random.randrange(JPEG_BLOCK)
    shifted = cv2.copyMakeBorder(pixels, top, 0, left, 0, cv2.BORDER_REFLECT)
    encoded = cv2.imencode(".jpg", shifted, [cv2.IMWRITE_JPEG_QUALITY, random.randint(65, 98)])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[top:, left:]


def with_stamp(crop: Crop) -> Crop:
    """A line of white text in the thumbnail, which is no reason for another exposure."""
    side, whole = len(crop.whole), crop.whole.copy()
    top, left = random.choice((0, side - 6)) + random.randint(0, 4), random.randint(0, side * 2 // 3)
    line = whole[top : top + random.randint(1, 3), left : left + random.randint(side // 6, side * 2 // 3)]
    line += (1 - line) * np.random.default_rng(random.getrandbits(32)).uniform(0, 0.6, (*line.shape[:2], 1))
    return crop._replace(whole=whole)


def with_lamp(crop: Crop) -> Crop:
    """A white square of up to 1.5% of the thumbnail, which is no reason either."""
    side, whole = random.randint(2, len(crop.whole) // 8), crop.whole.copy()
    top, left = (random.randint(0, len(whole) - side) for _ in range(2))
    whole[top : top + side, left : left + side] = random.uniform(0.7, 1)
    return crop._replace(whole=whole)


def with_bar(crop: Crop) -> Crop:
    """Part of the crop is a black bar, which stays black."""
    edge = random.randrange(len(crop.low))
    bar = random.choice((np.s_[:edge], np.s_[edge:], np.s_[:, :edge], np.s_[:, edge:]))
    low, high = crop.low.copy(), crop.high.copy()
    low[bar] = high[bar] = 0
    return crop._replace(low=low, high=high)
