"""SSIM's inner step. BasicSR filters five maps with a square window; four with a separable one give the same score."""

import cv2

from csd_basicsr.media.pixels import Pixels

WINDOW = cv2.getGaussianKernel(11, 1.5)
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def channel_ssim(first: Pixels, second: Pixels) -> float:
    """Of two (H, W) float64 images in 0..255."""
    mean_1, mean_2, product, squares = (
        cv2.sepFilter2D(moment, -1, WINDOW, WINDOW)[5:-5, 5:-5]
        for moment in (first, second, first * second, first**2 + second**2)
    )
    mean_product, mean_squares = mean_1 * mean_2, mean_1**2 + mean_2**2
    luminance = (2 * mean_product + C1) / (mean_squares + C1)
    return float((luminance * (2 * (product - mean_product) + C2) / (squares - mean_squares + C2)).mean())
