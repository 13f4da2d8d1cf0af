"""A loss that keeps the contrast of whatever was well lit in the input."""

import torch
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.losses.basic_loss import WeightedLoss

# Detail is what lies between the first two blurs. All three are in pixels.
GRAIN_SIGMA = 1
DETAIL_SIGMA = 3.5
REGION_SIGMA = 5
# A region starts to count as lit at the first brightness, and counts in full from the second.
BARELY_LIT = 0.35
FULLY_LIT = 0.5
LOWEST_EXPONENT = -20  # smaller weights would be denormal numbers, which are slow


@LOSS_REGISTRY.register()
class CSDLitContrastLoss(WeightedLoss):
    """L1 between the detail of the result and of the dark input, where the input is well lit already.

    A fused or longer exposure often washes out what was lit, such as a window or a face under a flash.
    """

    def forward(self, result: Tensor, lq: Tensor) -> Tensor:
        before = lq.mean(dim=1)
        brightness = _blurred(before, REGION_SIGMA)
        lit = ((brightness - BARELY_LIT) / (FULLY_LIT - BARELY_LIT)).clamp(0, 1)

        change = result.mean(dim=1) - before
        change_of_detail = _blurred(change, GRAIN_SIGMA) - _blurred(change, DETAIL_SIGMA)
        return self.loss_weight * (lit * change_of_detail.abs()).mean()


def _blurred(grey: Tensor, sigma: float) -> Tensor:
    """Blur (N, H, W) images with a matrix on either side, which on a crop is many times faster than a convolution."""
    height, width = grey.shape[1:]
    rows = _gaussian_matrix(height, sigma, grey.device)
    columns = _gaussian_matrix(width, sigma, grey.device)
    return rows @ grey @ columns.T


def _gaussian_matrix(size: int, sigma: float, device: torch.device) -> Tensor:
    """Return the matrix whose rows are Gaussians around the diagonal, each with a sum of 1."""
    positions = torch.arange(size, device=device) / sigma
    exponents = (positions[:, None] - positions).square() / -2
    return exponents.clamp_min(LOWEST_EXPONENT).softmax(dim=1)
