"""Turning a well-lit photo into a night photo and its reference. Images are float BGR in 0..1, as displayed.

They are planes, (3, H, W), because NumPy is several times slower where a row has only three values.

A lighting is drawn once, and is then a function of position, so that a crop and its thumbnail can get the same one.
Positions are shares of the whole photo's sides: `ys` (H, 1) has those of the rows, and `xs` (W,) those of the columns.
"""

import random
from typing import NamedTuple

import cv2
import numpy as np

from csd_basicsr.data.augmentation import log_uniform
from csd_basicsr.media.pixels import Pixels

MOOD = 0.18  # the reference keeps the dimness of the light to this power, so that it still looks like its scene
LUMA_WEIGHTS = np.array([[0.114, 0.587, 0.299]], np.float32)

# The skyline
WAVE_SCALES = (2, 6, 20)  # from tall, slow waves to low, quick ones
SKYLINE_STEEPNESS = 300  # the ground gives way to the sky within the photo's height divided by this

# Backlit scenes
BACKLIGHT_CHANCE = 0.35  # all other scenes are nights
BRIGHT_SKY_CHANCE = 0.75
SKY_COLOURS = ((1, 1, 1), (0.9, 0.88, 0.85), (1, 0.75, 0.5), (0.9, 0.55, 0.3), (0.8, 0.6, 0.5), (0.4, 0.7, 1))
HIGHLIGHT_STEEPNESS = 4  # shade gives way to highlight within the range of tones divided by this
REFERENCE_SKY_GAMMA = 0.85  # the reference's sky is a little brighter

# Nights
POOL_COUNTS = (0, 1, 1, 2, 2, 3, 4)  # a value that is repeated is drawn more often
LAMP_COUNTS = (0, 0, 1, 2, 4, 6)
LAMP_COLOURS = ((1, 1, 1), (1, 1, 1), (0.75, 0.92, 1), (0.35, 0.7, 1), (1, 0.95, 0.8), (0.2, 0.2, 1), (0.6, 1, 0.4))
TINT_CHANCE = 0.6  # in a scene with pools of light
GREEN_LOSS = 0.45  # a tint takes this share as much from green as it does from blue or red
DARK_SKY_CHANCE = 0.4  # in a scene with pools or lamps
MOSTLY_SKY_CHANCE = 0.15  # as with fireworks, the moon or a lens cap
SKY_TEXTURE = 0.25  # the share of a dark sky that follows the photo, so that it is not flat
# A lamp shines by LAMP_PEAK * (1 + distance ** 2) ** -LAMP_FALLOFF, at a distance in its own radii.
LAMP_PEAK = 2
LAMP_FALLOFF = 1.3

# The reference of a night with lights
MOST_GAIN = 5  # more would turn the night into a grey day
MIDTONE_ROLLOFF = 0.35  # how quickly the gain falls as a pixel gets brighter
SKY_GAIN = 1.5  # of the sky's own glow


class Spot(NamedTuple):
    """A round patch of light. Its centre and its radius are shares of the photo's sides."""

    y: float
    x: float
    radius: float

    def squared_distance(self, ys: Pixels, xs: Pixels) -> Pixels:
        """Return the square of each position's distance from the centre, measured in radii, as (H, W)."""
        return ((ys - self.y) / self.radius) ** 2 + ((xs - self.x) / self.radius) ** 2


class Wave(NamedTuple):
    """One of the sine waves that make a skyline ragged."""

    amplitude: float
    frequency: float
    phase: float


class Skyline:
    """A random ragged line across the photo, with the sky above it."""

    def __init__(self, lowest: float = 0.65) -> None:
        self.middle_y = random.uniform(0.2, lowest)
        self.slope = random.gauss(0, 0.3)
        self.waves = [_random_wave(scale) for scale in WAVE_SCALES]
        self.sharpness = random.choice((1, 1, 4, 30))  # from round hills to square buildings

    def sky_mask(self, ys: Pixels, xs: Pixels) -> Pixels:
        """Return an (H, W) mask that is 1 in the sky and 0 below it."""
        bumps = sum(
            wave.amplitude * np.tanh(self.sharpness * np.sin(wave.frequency * xs + wave.phase)) for wave in self.waves
        )
        line_ys = self.middle_y + self.slope * (xs - 0.5) + bumps
        return ((line_ys - ys) * SKYLINE_STEEPNESS).clip(0, 1)


class Backlight:
    """A random backlit scene: a bright sky or bright highlights, which stay, and shade that the reference opens up."""

    def __init__(self) -> None:
        self.shade = log_uniform(0.14, 0.4)  # multiplies all that is no highlight
        self.gamma = random.uniform(1, 1.3)
        self.highlights_from = random.uniform(0.4, 0.85)  # a luma
        self.skyline = Skyline() if random.random() < BRIGHT_SKY_CHANCE else None
        sky_colour = _colour(random.choice(SKY_COLOURS))
        sky_brightness = random.uniform(0.65, 1.15)
        self.sky = sky_colour * sky_brightness
        self.clouds = random.random()  # the share of the sky that follows the photo
        self.haze = random.uniform(0, 0.6)  # how much the sky whitens from the top down

    def relight(self, photo: Pixels, ys: Pixels, xs: Pixels) -> tuple[Pixels, Pixels]:
        """Return the dark image, without noise, and its reference."""
        luma = _weighted_sums(LUMA_WEIGHTS, photo)[0]
        highlights = ((luma - self.highlights_from) * HIGHLIGHT_STEEPNESS).clip(0, 1)
        dark = _blend(_power(photo, self.gamma) * self.shade, photo, highlights)
        reference = _blend(photo * self.shade**MOOD, photo, highlights)
        if self.skyline:
            clear_sky = _blend(self.sky, 1, self.haze * ys)
            sky = _blend(clear_sky, np.sqrt(photo), self.clouds).clip(0, 1)
            sky_mask = self.skyline.sky_mask(ys, xs)
            dark = _blend(dark, sky, sky_mask)
            reference = _blend(reference, _power(sky, REFERENCE_SKY_GAMMA), sky_mask)
        return dark, reference


class Night:
    """A random night: dim light with brighter pools, lamps, and perhaps a black sky, which stays black."""

    def __init__(self) -> None:
        self.ambient = log_uniform(0.06, 0.33)  # the light outside the pools
        self.gamma = random.uniform(0.95, 1.25)  # mostly above 1, since cameras crush shadows
        pool_count = random.choice(POOL_COUNTS)
        lamp_count = random.choice(LAMP_COUNTS)

        self.pools = [_random_pool() for _ in range(pool_count)]
        self.pool_light = random.uniform(0.7, 1.1) if self.pools else self.ambient
        self.lamps = [_random_lamp() for _ in range(lamp_count)]
        self.lamp_colours = np.array(random.choices(LAMP_COLOURS, k=lamp_count), np.float32)

        is_tinted = bool(self.pools) and random.random() < TINT_CHANCE
        warmth = random.uniform(-0.2, 0.6) if is_tinted else 0
        self.tint = _tint(warmth)

        has_lights = bool(self.pools or self.lamps)
        has_sky = has_lights and random.random() < DARK_SKY_CHANCE
        self.skyline = Skyline() if has_sky else None
        sky_brightness = log_uniform(0.004, 0.07)
        if random.random() < MOSTLY_SKY_CHANCE:
            self.skyline = Skyline(lowest=2)  # often below the photo's bottom edge
            sky_brightness = max(random.uniform(-0.02, 0.06), 0)  # pure black a quarter of the time
        self.sky = sky_brightness * self.tint

    def relight(self, photo: Pixels, ys: Pixels, xs: Pixels) -> tuple[Pixels, Pixels]:
        """Return the dark image, without noise, and its reference."""
        scene = photo * self.tint
        dark = _power(scene, self.gamma) * self._illumination(ys, xs)
        if not (self.pools or self.lamps or self.skyline):
            return dark, scene  # the light is even, so the reference can undo all of it

        sky_mask = self.skyline.sky_mask(ys, xs) if self.skyline else None
        if sky_mask is not None:
            sky = (1 - SKY_TEXTURE + SKY_TEXTURE * photo) * self.sky
            dark = _blend(dark, sky, sky_mask)
        if self.lamps:
            dark = _blend(dark, 1, self._glare(ys, xs))
        dark = dark.clip(0, 1)

        reference = self._tone_mapped(dark)
        if sky_mask is not None:
            # The sky's own glow gets little gain. What is brighter than the sky, such as a lamp, may get it all.
            sky_limit = SKY_GAIN * dark + MOST_GAIN * (dark - self.sky).clip(0)
            reference = _blend(reference, np.minimum(reference, sky_limit), sky_mask)
        return dark, reference

    def _illumination(self, ys: Pixels, xs: Pixels) -> Pixels:
        """Return the light at each position, as (H, W): the ambient light, with a Gaussian bump for each pool."""
        in_pools = np.zeros((len(ys), len(xs)), np.float32)
        for pool in self.pools:
            in_pools = in_pools + np.exp(-pool.squared_distance(ys, xs))
        return _blend(self.ambient, self.pool_light, in_pools.clip(0, 1))

    def _glare(self, ys: Pixels, xs: Pixels) -> Pixels:
        """Return how far the lamps push each colour towards white, as (3, H, W) in 0..1."""
        squared_distances = [lamp.squared_distance(ys, xs) for lamp in self.lamps]
        shine = LAMP_PEAK * _power(1 + np.stack(squared_distances), -LAMP_FALLOFF)
        return _weighted_sums(self.lamp_colours.T, shine).clip(0, 1)

    def _tone_mapped(self, dark: Pixels) -> Pixels:
        """Brighten each pixel by a gain that depends only on its brightest channel, and falls to 1 at white.

        Undoing the illumination itself would teach that what lies beside something bright gets less, which makes halos.
        """
        peak = dark.max(axis=0)
        shadow_divisor = max(self.ambient ** (1 - MOOD), 1 / MOST_GAIN)
        squared_divisor = _blend(shadow_divisor**2 + MIDTONE_ROLLOFF * peak, 1, peak**2)
        return dark / np.sqrt(squared_divisor)


def random_lighting() -> Backlight | Night:
    """Draw a backlit scene or a night."""
    return Backlight() if random.random() < BACKLIGHT_CHANCE else Night()


def _random_wave(scale: int) -> Wave:
    return Wave(
        amplitude=random.uniform(0, 0.4) / scale,
        frequency=scale * random.uniform(1, 4),
        phase=random.random() * 7,  # a little over a full turn
    )


def _random_pool() -> Spot:
    return Spot(y=random.random(), x=random.random(), radius=random.uniform(0.06, 0.28))


def _random_lamp() -> Spot:
    return Spot(y=random.random(), x=random.random(), radius=log_uniform(0.004, 0.05))


def _tint(warmth: float) -> Pixels:
    """Return the colour of a light that is orange for a positive `warmth`, and blue for a negative one."""
    blue = min(1 - warmth, 1)
    green = 1 - abs(warmth) * GREEN_LOSS
    red = min(1 + warmth, 1)
    return _colour((blue, green, red))


def _colour(bgr: tuple[float, ...]) -> Pixels:
    """Return a colour as (3, 1, 1), which broadcasts over planes."""
    return np.array(bgr, np.float32)[:, None, None]


def _blend(start: Pixels | float, end: Pixels | float, share: Pixels | float) -> Pixels:
    """Interpolate linearly, from `start` where `share` is 0 to `end` where it is 1."""
    return np.asarray(start + share * (end - start))


def _weighted_sums(weights: Pixels, planes: Pixels) -> Pixels:
    """Mix (N, H, W) planes into (M, H, W) by an (M, N) matrix of weights."""
    count, height, width = planes.shape
    return (weights @ planes.reshape(count, -1)).reshape(-1, height, width)


def _power(values: Pixels, exponent: float) -> Pixels:
    """Return `values ** exponent`, computed by OpenCV."""
    return cv2.pow(values.ravel(), exponent).reshape(values.shape)
