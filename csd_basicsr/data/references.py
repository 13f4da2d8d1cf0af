"""References for photos that come without one, or with one that is dark itself. Images are float BGR in 0..1."""

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels, to_float, white_of
from csd_basicsr.networks.meter import GREY_LEVEL

NIGHT_MEAN, LEAST_GAIN, MOST_GAIN = 0.42, 8.5, 36  # the shadows' gain would bring a night to that mean
KNEE = 1.0  # the gain has halved where it would have reached this
VEIL = 0.5  # the share of the darkest tone that is glare or the sensor's offset, and gets no gain
COLOURLESS = 1.5 * GREY_LEVEL  # around here, colour is mostly rounding
EDGE = 1.2  # a variance of the brightness's logarithm, above which it is an edge of the light and not a texture
DAY_MEAN, DAY_WHITE = 0.4, 0.95


def with_open_shadows(photo: Pixels) -> Pixels:
    """A dark photo with its dim regions raised, its lit ones as they are, and its black still black."""
    photo = cv2.bilateralFilter(photo, 5, 4 * GREY_LEVEL, 1.5)  # or the reference would teach keeping the noise
    darkest, median = np.quantile(cv2.GaussianBlur(photo.mean(axis=2), (0, 0), 3), (0.02, 0.5)).tolist()
    black = darkest * max(VEIL, darkest / (median + 1e-6))  # all of it, in a photo that is mostly an even sky
    gain = float(np.clip(NIGHT_MEAN / (photo.mean() + 1e-6), LEAST_GAIN, MOST_GAIN))
    photo = ((photo - black) / (1 - black)).clip(0)
    grey = photo.mean(axis=2, keepdims=True)
    photo += (grey - photo) * COLOURLESS / (COLOURLESS + grey)
    peak, offset = photo.max(axis=2), 4 * GREY_LEVEL
    light = (np.exp(_smoothed_within_edges(np.log(peak + offset), max(peak.shape) / 60)) - offset).clip(0, 1)
    gains = 1 + (gain - 1) * (1 - light**2) / (1 + (light * gain / KNEE) ** 1.4)
    opened = photo / np.sqrt((1 - peak**2) / gains**2 + peak**2)[..., None]
    return np.asarray(black + (1 - black) * opened, np.float32).clip(0, 1)


def well_exposed(photo: Pixels) -> Pixels:
    """Of any type, multiplied up to a usual mean as far as its highlights allow; in bytes."""
    sample = to_float(photo[::8, ::8]) + GREY_LEVEL
    gain = min(DAY_MEAN / float(sample.mean()), DAY_WHITE / float(np.quantile(sample, 0.995)))
    return cv2.convertScaleAbs(photo, alpha=max(gain, 1) * 255 / white_of(photo))


def _smoothed_within_edges(image: Pixels, sigma: float) -> Pixels:
    """He, Sun and Tang's guided filter, with the image as its own guide."""

    def around(values: Pixels) -> Pixels:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    mean = around(image)
    variance = around(image**2) - mean**2
    slope = variance / (variance + EDGE)
    return around(slope) * image + around(mean * (1 - slope))
