"""Scores after the result is scaled to its reference's brightness, which many papers quote as plain PSNR and SSIM."""

import cv2
import numpy as np
from basicsr.metrics import calculate_psnr, calculate_ssim

from csd_basicsr.host.metric_traits import MetricTraits, register_metric
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.metrics.stock import convention

SCALED = "the result is first scaled to the reference's mean grey"
TRAITS = MetricTraits("higher", needs_reference=True, convention=lambda options: f"{convention(options)}; {SCALED}")


def _as_bright_as(result: Pixels, reference: Pixels) -> Pixels:
    """Return the result scaled to the reference's mean grey, in whole levels of 0..255. A black result stays black."""
    result_mean = _mean_grey(result)
    gain = _mean_grey(reference) / result_mean if result_mean else 1.0
    return (result * gain).clip(0, 255).round()


def _mean_grey(bgr: Pixels) -> np.number:
    return cv2.cvtColor(bgr.astype(np.float32), cv2.COLOR_BGR2GRAY).mean()


@register_metric(TRAITS._replace(undefined_on_blank=True))
def csd_psnr_gt_mean(img: Pixels, img2: Pixels, crop_border: int = 0, test_y_channel: bool = False) -> float:
    """Return BasicSR's PSNR of the result, once that is as bright as the reference."""
    return calculate_psnr(_as_bright_as(img, img2), img2, crop_border, test_y_channel=test_y_channel)


@register_metric(TRAITS)
def csd_ssim_gt_mean(img: Pixels, img2: Pixels, crop_border: int = 0, test_y_channel: bool = False) -> float:
    """Return BasicSR's SSIM of the result, once that is as bright as the reference."""
    return calculate_ssim(_as_bright_as(img, img2), img2, crop_border, test_y_channel=test_y_channel)
