"""Simulated sensor noise and JPEG, and drawn lamps, time stamps and bars. Images are float BGR in 0..1."""

import math
import random
from functools import cache

import cv2
import numpy as np

from csd_basicsr.data.augmentation import Crop, log_uniform
from csd_basicsr.media.pixels import Pixels

# The standard deviation of a pixel's noise is strength * (READ_NOISE + SHOT_NOISE * sqrt(value)), in levels of 255.
NOISE_STRENGTHS = (0.15, 3.5)
READ_NOISE = 0.6
SHOT_NOISE = 2

COARSE_GRAIN_CHANCE = 0.7
COARSE_GRAIN_SIGMAS = (0.4, 1.3)  # pixels
BLOTCH_CHANCE = 0.5
BLOTCH_SIZES = (3, 12)  # pixels
BLOTCH_STRENGTHS = (0, 0.6)
BLOTCH_CHANNEL_WEIGHTS = np.array([1, 0.3, 0.8], np.float32)  # mostly blue and red
NOISE_POOL_SIZE = 2**21  # how many different starts a stretch of noise can have

KEPT_GRAIN = 0.1  # the share of the grey noise that the reference keeps, so that surfaces do not turn to wax
GAIN_OFFSET = 0.01  # keeps the ratio of two brightnesses finite in black

JPEG_CHANCE = 0.5
JPEG_QUALITIES = (65, 98)
JPEG_BLOCK = 16  # pixels

STAMP_BAND = 6  # a stamp lies in this many rows at the top or the bottom of the thumbnail
STAMP_OPACITIES = (0, 0.6)
LAMP_BRIGHTNESSES = (0.7, 1)


def photographed(crop: Crop) -> Crop:
    """Give the dark image a sensor's noise, 8 bits and often JPEG, and the reference a little of that grain."""
    pixels = _sensor_readout(crop.low)
    if random.random() < JPEG_CHANCE:
        pixels = _jpeg_compressed(pixels)
    noisy = pixels / np.float32(255)

    # The grain is brightened as much as the picture is: by the reference's brightness over the dark image's.
    grain = _grey(noisy - crop.low)
    kept_grain = KEPT_GRAIN * grain * (_grey(crop.high) + GAIN_OFFSET) / (_grey(crop.low) + GAIN_OFFSET)
    reference = (crop.high + _in_three_channels(kept_grain)).clip(0, 1)
    return crop._replace(low=noisy, high=reference)


def with_stamp(crop: Crop) -> Crop:
    """Draw what looks like a line of white text in the thumbnail. It teaches that a time stamp changes no exposure."""
    thumbnail = crop.thumbnail.copy()
    side = len(thumbnail)
    # The line is a few of the thumbnail's cells high, and lies near its top or its bottom.
    band_top = random.choice((0, side - STAMP_BAND))
    top = band_top + random.randint(0, 4)
    left = random.randint(0, side * 2 // 3)
    height = random.randint(1, 3)
    width = random.randint(side // 6, side * 2 // 3)

    line = thumbnail[top : top + height, left : left + width]
    generator = np.random.default_rng(random.getrandbits(32))
    opacity = generator.uniform(*STAMP_OPACITIES, size=(*line.shape[:2], 1))
    line += (1 - line) * opacity
    return crop._replace(thumbnail=thumbnail)


def with_lamp(crop: Crop) -> Crop:
    """Draw a white square on up to 1.5% of the thumbnail. It teaches that a small light changes no exposure."""
    thumbnail = crop.thumbnail.copy()
    side = len(thumbnail)
    size = random.randint(2, side // 8)
    top = random.randint(0, side - size)
    left = random.randint(0, side - size)
    thumbnail[top : top + size, left : left + size] = random.uniform(*LAMP_BRIGHTNESSES)
    return crop._replace(thumbnail=thumbnail)


def with_bar(crop: Crop) -> Crop:
    """Black out one side of the crop and of its reference. It teaches that a black bar stays black."""
    edge = random.randrange(len(crop.low))
    bar = random.choice((np.s_[:edge], np.s_[edge:], np.s_[:, :edge], np.s_[:, edge:]))  # top, bottom, left or right
    low = crop.low.copy()
    high = crop.high.copy()
    low[bar] = 0
    high[bar] = 0
    return crop._replace(low=low, high=high)


def _sensor_readout(clean: Pixels) -> Pixels:
    """Add noise that grows with the light to a square image, and round it to 8 bits."""
    noise = _noise_pattern(len(clean))
    strength = log_uniform(*NOISE_STRENGTHS)
    levels = clean * 255 + noise * (strength * (READ_NOISE + SHOT_NOISE * np.sqrt(clean)))
    return (levels + 0.5).clip(0, 255).astype(np.uint8)


def _noise_pattern(side: int) -> Pixels:
    """Draw (side, side, 3) noise with a deviation of about 1: coloured or grey, fine or coarse, perhaps blotchy."""
    coloured = _standard_normal(side, side, 3)
    grey = _standard_normal(side, side)
    greyness = random.random()
    noise = cv2.addWeighted(coloured, 1 - greyness, _in_three_channels(grey), greyness, 0)

    # Demosaicing and a camera's own denoising make the grain coarse, and leave blotches of colour.
    if random.random() < COARSE_GRAIN_CHANCE:
        sigma = random.uniform(*COARSE_GRAIN_SIGMAS)
        noise = cv2.GaussianBlur(noise, (5, 5), sigma) * (1 + sigma)  # the factor makes up for what blurring takes
    if random.random() < BLOTCH_CHANCE:
        cells = max(round(side / log_uniform(*BLOTCH_SIZES)), 1)
        blotches = _standard_normal(cells, cells, 3) * BLOTCH_CHANNEL_WEIGHTS
        strength = random.uniform(*BLOTCH_STRENGTHS)
        noise = noise + strength * cv2.resize(blotches, (side, side), interpolation=cv2.INTER_CUBIC)
    return noise


def _standard_normal(*shape: int) -> Pixels:
    """Return a random stretch of a pool of normal numbers, which is much faster than drawing new ones."""
    count = math.prod(shape)
    start = random.randrange(NOISE_POOL_SIZE)
    # The pool has room for any start. Its length is rounded up, so that most shapes share one pool.
    pool = _noise_pool(NOISE_POOL_SIZE * math.ceil(count / NOISE_POOL_SIZE + 1))
    return pool[start : start + count].reshape(shape)


@cache
def _noise_pool(length: int) -> Pixels:
    return np.random.default_rng(0).standard_normal(length, np.float32)


def _jpeg_compressed(pixels: Pixels) -> Pixels:
    """Pass 8-bit pixels through JPEG, with its blocks at a random offset, as they are in a crop of a real photo."""
    top = random.randrange(JPEG_BLOCK)
    left = random.randrange(JPEG_BLOCK)
    quality = random.randint(*JPEG_QUALITIES)
    shifted = cv2.copyMakeBorder(pixels, top, 0, left, 0, cv2.BORDER_REFLECT)
    _, encoded = cv2.imencode(".jpg", shifted, [cv2.IMWRITE_JPEG_QUALITY, quality])
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return decoded[top:, left:]


def _grey(image: Pixels) -> Pixels:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _in_three_channels(grey: Pixels) -> Pixels:
    return cv2.merge([grey] * 3)
