"""Turns a well-lit photo into a night photo and its reference. Images are float BGR in 0..1, as displayed.

They are planes, (3, H, W): NumPy is several times slower where a row has only three values.
"""

import math
import random
from typing import NamedTuple

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

MOOD = 0.18  # the reference keeps the unevenness of the light to this power, so that it still looks like its scene
MOST_GAIN = 5  # in a scene with lights, where more would turn night into a grey day
LUMA = np.array([[0.114, 0.587, 0.299]], np.float32)
LAMP_COLOURS = ((1, 1, 1), (1, 1, 1), (0.75, 0.92, 1), (0.35, 0.7, 1), (1, 0.95, 0.8), (0.2, 0.2, 1), (0.6, 1, 0.4))
SKY_COLOURS = ((1, 1, 1), (0.9, 0.88, 0.85), (1, 0.75, 0.5), (0.9, 0.55, 0.3), (0.8, 0.6, 0.5), (0.4, 0.7, 1))


def log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


class Spot(NamedTuple):
    """A place and a radius, as shares of the photo's sides."""

    y: float
    x: float
    radius: float

    def distance(self, ys: Pixels, xs: Pixels) -> Pixels:
        """Squared, and in radii."""
        return ((ys - self.y) / self.radius) ** 2 + ((xs - self.x) / self.radius) ** 2


class Skyline:
    """A ragged line across the photo, with the sky above it."""

    def __init__(self, lowest: float = 0.65) -> None:
        self.height, self.slope = random.uniform(0.2, lowest), random.gauss(0, 0.3)
        self.waves = [(random.uniform(0, 0.4) / n, n * random.uniform(1, 4), random.random() * 7) for n in (2, 6, 20)]
        self.sharpness = random.choice((1, 1, 4, 30))  # from hills to buildings

    def above(self, ys: Pixels, xs: Pixels) -> Pixels:
        """(H, W): 1 in the sky, 0 below it."""
        bumps = sum(size * np.tanh(self.sharpness * np.sin(rate * xs + phase)) for size, rate, phase in self.waves)
        return ((self.height + self.slope * (xs - 0.5) + bumps - ys) * 300).clip(0, 1)


class Backlight:
    """A bright sky or bright highlights, which stay as they are, and shadows that the reference opens up."""

    def __init__(self) -> None:
        self.shade, self.contrast = log_uniform(0.14, 0.4), random.uniform(1, 1.3)
        self.highlights_from = random.uniform(0.4, 0.85)
        self.skyline = Skyline() if random.random() < 0.75 else None
        self.sky = _colour(random.choice(SKY_COLOURS)) * random.uniform(0.65, 1.15)
        self.clouds, self.fade = random.random(), random.uniform(0, 0.6)

    def relight(self, photo: Pixels, ys: Pixels, xs: Pixels) -> tuple[Pixels, Pixels]:
        lit = ((_mixed(LUMA, photo)[0] - self.highlights_from) * 4).clip(0, 1)
        dark = _raised(photo, self.contrast) * self.shade
        dark, reference = (_blend(shadows, photo, lit) for shadows in (dark, photo * self.shade**MOOD))
        if self.skyline:
            sky = _blend(_blend(self.sky, 1, self.fade * ys), np.sqrt(photo), self.clouds).clip(0, 1)
            above = self.skyline.above(ys, xs)
            dark, reference = _blend(dark, sky, above), _blend(reference, _raised(sky, 0.85), above)
        return dark, reference


class Night:
    """Dim light with brighter pools, lamps, and perhaps a black sky, which stays black."""

    def __init__(self) -> None:
        self.ambient, self.contrast = log_uniform(0.06, 0.33), random.uniform(0.95, 1.25)  # cameras crush shadows
        pools, lamps = random.choice((0, 1, 1, 2, 2, 3, 4)), random.choice((0, 0, 1, 2, 4, 6))
        self.pools = [Spot(random.random(), random.random(), random.uniform(0.06, 0.28)) for _ in range(pools)]
        self.brightest = random.uniform(0.7, 1.1) if pools else self.ambient
        self.lamps = [Spot(random.random(), random.random(), log_uniform(0.004, 0.05)) for _ in range(lamps)]
        self.lamp_colours = np.array(random.choices(LAMP_COLOURS, k=lamps), np.float32)
        warmth = random.uniform(-0.2, 0.6) if pools and random.random() < 0.6 else 0
        self.tint = _colour((min(1 - warmth, 1), 1 - abs(warmth) * 0.45, min(1 + warmth, 1)))
        self.skyline = Skyline() if (pools or lamps) and random.random() < 0.4 else None
        self.sky = log_uniform(0.004, 0.07) * self.tint
        if random.random() < 0.15:  # little or nothing but sky, as with fireworks, the moon or a lens cap
            self.skyline, self.sky = Skyline(lowest=2), max(random.uniform(-0.02, 0.06), 0) * self.tint

    def relight(self, photo: Pixels, ys: Pixels, xs: Pixels) -> tuple[Pixels, Pixels]:
        lit = sum((np.exp(-pool.distance(ys, xs)) for pool in self.pools), np.zeros(photo.shape[1:], np.float32))
        light = _blend(self.ambient, self.brightest, lit.clip(0, 1))
        scene = photo * self.tint
        dark = _raised(scene, self.contrast) * light
        if not (self.pools or self.lamps or self.skyline):
            return dark, scene
        if self.skyline:
            above = self.skyline.above(ys, xs)
            dark = _blend(dark, (0.75 + 0.25 * photo) * self.sky, above)
        if self.lamps:
            shine = 2 * _raised(1 + np.stack([lamp.distance(ys, xs) for lamp in self.lamps]), -1.3)
            dark = _blend(dark, 1, _mixed(self.lamp_colours.T, shine).clip(0, 1))
        dark = dark.clip(0, 1)
        # Undoing the light itself would teach that what lies beside something bright gets less, which makes halos.
        peak, shadows = dark.max(axis=0), max(self.ambient ** (1 - MOOD), 1 / MOST_GAIN)
        reference = dark / np.sqrt(_blend(shadows**2 + 0.35 * peak, 1, peak**2))
        if not self.skyline:
            return dark, reference
        in_sky = np.minimum(reference, 1.5 * dark + MOST_GAIN * (dark - self.sky).clip(0))
        return dark, _blend(reference, in_sky, above)


def random_lighting() -> Backlight | Night:
    """`relight(photo, ys, xs)` gives the clean dark image and its reference, at rows `ys` (H, 1) and columns `xs` (W,).

    A lighting is a function of position, so a crop and a thumbnail can get the same one.
    """
    return Backlight() if random.random() < 0.35 else Night()


def _blend(start: Pixels | float, end: Pixels | float, share: Pixels | float) -> Pixels:
    return np.asarray(start + share * (end - start))


def _mixed(shares: Pixels, planes: Pixels) -> Pixels:
    return (shares @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def _raised(values: Pixels, power: float) -> Pixels:
    return cv2.pow(values.ravel(), power).reshape(values.shape)


def _colour(bgr: tuple[float, ...]) -> Pixels:
    return np.array(bgr, np.float32)[:, None, None]
