"""References for photos that come without one, or with one that is dark itself. Images are float BGR in 0..1."""

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels, to_float, white_of
from csd_basicsr.networks.meter import GREY_LEVEL

EPSILON = 1e-6

# Opening the shadows of a dark photo
NIGHT_MEAN = 0.42  # the shadows get the gain that would bring the whole photo to this mean, within the two limits
LEAST_GAIN = 8.5
MOST_GAIN = 36
KNEE = 1.0  # the gain has halved where it would have raised the illumination to this
KNEE_STEEPNESS = 1.4
DARKEST_QUANTILE = 0.02
VEIL = 0.5  # the share of the darkest tone that is glare or the sensor's offset, and gets no gain
COLOURLESS = 1.5 * GREY_LEVEL  # at this brightness, colour is mostly rounding
LOG_OFFSET = 4 * GREY_LEVEL  # keeps the logarithm of black finite
SIGMAS_ALONG_SIDE = 60  # the illumination is smoothed over the photo's longer side divided by this
EDGE_VARIANCE = 1.2  # of the brightness's logarithm; above this it is an edge of the light, and not a texture

# Exposing a clean photo well
DAY_MEAN = 0.4
DAY_WHITE = 0.95  # which the highlights may reach
HIGHLIGHT_QUANTILE = 0.995
METERING_STEP = 8  # only one row and one column in this many are measured


def with_open_shadows(photo: Pixels) -> Pixels:
    """Brighten the dim regions of a dark photo. Its lit regions stay as they are, and its black stays black."""
    # Without denoising, the reference would teach the network to keep the noise.
    photo = cv2.bilateralFilter(photo, d=5, sigmaColor=4 * GREY_LEVEL, sigmaSpace=1.5)
    black = _black_level(photo)
    shadow_gain = float(np.clip(NIGHT_MEAN / (photo.mean() + EPSILON), LEAST_GAIN, MOST_GAIN))

    photo = ((photo - black) / (1 - black)).clip(0)
    grey = photo.mean(axis=2, keepdims=True)
    photo += (grey - photo) * COLOURLESS / (COLOURLESS + grey)  # the darkest tones fade to grey

    peak = photo.max(axis=2)
    gains = _local_gains(_illumination(peak), shadow_gain)
    # A dark pixel gets its region's gain in full. A brighter one gets less, so that none passes white.
    divisors = np.sqrt((1 - peak**2) / gains**2 + peak**2)
    opened = photo / divisors[..., None]
    return np.asarray(black + (1 - black) * opened, np.float32).clip(0, 1)


def well_exposed(photo: Pixels) -> Pixels:
    """Multiply a photo of any type up to a usual mean, as far as its highlights allow, and return it in 8 bits."""
    measured = to_float(photo[::METERING_STEP, ::METERING_STEP]) + GREY_LEVEL
    gain_for_mean = DAY_MEAN / float(measured.mean())
    gain_for_highlights = DAY_WHITE / float(np.quantile(measured, HIGHLIGHT_QUANTILE))
    gain = max(min(gain_for_mean, gain_for_highlights), 1)
    return cv2.convertScaleAbs(photo, alpha=gain * 255 / white_of(photo))


def _black_level(photo: Pixels) -> float:
    """Return the level that counts as black: a share of the darkest tone, or all of it in a mostly even sky."""
    brightness = cv2.GaussianBlur(photo.mean(axis=2), (0, 0), sigmaX=3)
    darkest, median = np.quantile(brightness, (DARKEST_QUANTILE, 0.5)).tolist()
    evenness = darkest / (median + EPSILON)  # near 1 if half of the photo has the darkest tone
    return darkest * max(VEIL, evenness)


def _illumination(brightness: Pixels) -> Pixels:
    """Estimate the light at each pixel, by smoothing the logarithm of the brightness within its edges."""
    sigma = max(brightness.shape) / SIGMAS_ALONG_SIDE
    smoothed = _self_guided_filter(np.log(brightness + LOG_OFFSET), sigma)
    return (np.exp(smoothed) - LOG_OFFSET).clip(0, 1)


def _local_gains(illumination: Pixels, shadow_gain: float) -> Pixels:
    """Return a gain for each pixel, which falls from `shadow_gain` in the dark to 1 in full light."""
    past_knee = (illumination * shadow_gain / KNEE) ** KNEE_STEEPNESS
    return 1 + (shadow_gain - 1) * (1 - illumination**2) / (1 + past_knee)


def _self_guided_filter(image: Pixels, sigma: float) -> Pixels:
    """Apply He, Sun and Tang's guided filter, with Gaussian windows and the image as its own guide."""

    def local_mean(values: Pixels) -> Pixels:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    mean = local_mean(image)
    variance = local_mean(image**2) - mean**2
    slope = variance / (variance + EDGE_VARIANCE)
    intercept = mean * (1 - slope)
    return local_mean(slope) * image + local_mean(intercept)
