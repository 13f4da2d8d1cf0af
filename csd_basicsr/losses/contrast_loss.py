import torch
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.losses.basic_loss import WeightedLoss

GRAIN, DETAIL, REGION = 1, 3.5, 5  # sigmas, in pixels
LIT_FROM, LIT_AT = 0.35, 0.5


@LOSS_REGISTRY.register()
class CSDLitContrastLoss(WeightedLoss):
    """L1 between the detail of the result and of the dark input, where the input is well lit already.

    A fused or longer exposure often washes out what was lit, such as a window or a face under a flash.
    """

    def forward(self, result: Tensor, lq: Tensor) -> Tensor:
        before = lq.mean(dim=1)
        lit = ((_blurred(before, REGION) - LIT_FROM) / (LIT_AT - LIT_FROM)).clamp(0, 1)
        change = result.mean(dim=1) - before
        return self.loss_weight * (lit * (_blurred(change, GRAIN) - _blurred(change, DETAIL)).abs()).mean()


def _blurred(grey: Tensor, sigma: float) -> Tensor:
    """By matrices, which on a crop is many times faster than a convolution of one channel."""
    rows, columns = (_gaussian(torch.arange(side, device=grey.device) / sigma) for side in grey.shape[1:])
    return rows @ grey @ columns.T


def _gaussian(places: Tensor) -> Tensor:
    return ((places[:, None] - places).square() / -2).clamp_min(-20).softmax(dim=1)  # smaller values would be slow
