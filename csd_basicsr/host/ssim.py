"""SSIM's inner step. BasicSR filters five maps with a square window; four with a separable one give the same score."""

import cv2

from csd_basicsr.media.pixels import Pixels

WINDOW_SIDE = 11
WINDOW = cv2.getGaussianKernel(WINDOW_SIDE, sigma=1.5)
MARGIN = WINDOW_SIDE // 2  # where the window reaches past the picture's edge
C1 = (0.01 * 255) ** 2
C2 = (0.03 * 255) ** 2


def channel_ssim(x: Pixels, y: Pixels) -> float:
    """Return the SSIM of two (H, W) float64 images in 0..255, which is the mean over all windows of

        (2 mean_x mean_y + C1) / (mean_x² + mean_y² + C1) * (2 covariance + C2) / (variance_x + variance_y + C2)

    The variances are needed only as their sum, which saves filtering one map.
    """
    mean_x = _local_mean(x)
    mean_y = _local_mean(y)
    product_of_means = mean_x * mean_y
    squares_of_means = mean_x**2 + mean_y**2
    covariance = _local_mean(x * y) - product_of_means
    variances = _local_mean(x**2 + y**2) - squares_of_means

    luminance = (2 * product_of_means + C1) / (squares_of_means + C1)
    ssim_map = luminance * (2 * covariance + C2) / (variances + C2)
    return float(ssim_map.mean())


def _local_mean(values: Pixels) -> Pixels:
    filtered = cv2.sepFilter2D(values, ddepth=-1, kernelX=WINDOW, kernelY=WINDOW)
    return filtered[MARGIN:-MARGIN, MARGIN:-MARGIN]
