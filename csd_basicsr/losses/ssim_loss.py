"""A quick structural loss for training."""

import torch
import torch.nn.functional as F
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.losses.basic_loss import WeightedLoss, matched_to

WINDOW = 6
C1 = 0.01**2  # SSIM's two constants, for values in 0..1
C2 = 0.03**2


@LOSS_REGISTRY.register()
class CSDSSIMLoss(WeightedLoss):
    """One minus SSIM, over half-overlapping square windows, which cost far less than the metric's Gaussian ones.

    Args:
        loss_weight: The factor on the loss.
        matched: Whether each channel of the result is first scaled to the reference's mean.
    """

    def __init__(self, loss_weight: float = 1.0, matched: bool = False) -> None:
        super().__init__(loss_weight)
        self.matched = matched

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        x = matched_to(reference, result, per_channel=True) if self.matched else result
        y = reference

        # All four means are taken in one call.
        window = min(WINDOW, *x.shape[2:])
        moments = torch.cat([x, y, x * y, x.square() + y.square()], dim=1)
        mean_x, mean_y, mean_xy, mean_squares = F.avg_pool2d(moments, window, WINDOW // 2).chunk(4, dim=1)

        product_of_means = mean_x * mean_y
        squares_of_means = mean_x.square() + mean_y.square()
        covariance = mean_xy - product_of_means
        variances = mean_squares - squares_of_means
        luminance = (2 * product_of_means + C1) / (squares_of_means + C1)
        structure = (2 * covariance + C2) / (variances + C2)
        return self.loss_weight * (1 - (luminance * structure).mean())
