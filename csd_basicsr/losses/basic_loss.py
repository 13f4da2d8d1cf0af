import torch.nn.functional as F
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor, nn

from csd_basicsr.networks.guidance import to_grey

LOWEST_MEAN = 0.01  # results are not clamped, so their mean can reach zero


class WeightedLoss(nn.Module):
    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight


@LOSS_REGISTRY.register()
class CSDPixelLoss(WeightedLoss):
    """Mean squared error on the paper's scale of -1..1, for images given in 0..1."""

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        return self.loss_weight * 4 * F.mse_loss(result, reference)


@LOSS_REGISTRY.register()
class CSDMatchedL1Loss(WeightedLoss):
    """L1 after scaling each result to its reference's mean, so that a crop's exposure costs nothing.

    A network that sees too little to know the exposure otherwise hedges, with grey and flat pictures.
    """

    def __init__(self, loss_weight: float = 1.0, per_channel: bool = False) -> None:
        super().__init__(loss_weight)
        self.per_channel = per_channel

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        return self.loss_weight * F.l1_loss(matched_to(reference, result, self.per_channel), reference)


def matched_to(reference: Tensor, result: Tensor, per_channel: bool) -> Tensor:
    over = (2, 3) if per_channel else (1, 2, 3)
    present, wanted = (batch.mean(over, keepdim=True).clamp_min(LOWEST_MEAN) for batch in (result, reference))
    return result * (wanted / present)


@LOSS_REGISTRY.register()
class CSDIlluminationLoss(WeightedLoss):
    """Smooth L1 between the illumination and the grey of the dark input."""

    compares_images = False

    def forward(self, illumination: Tensor, lq: Tensor) -> Tensor:
        return self.loss_weight * F.smooth_l1_loss(illumination, to_grey(lq))


@LOSS_REGISTRY.register()
class CSDReconstructionLoss(WeightedLoss):
    """L1 between the dark input and reflectance times illumination. It joins the streams where no division does."""

    compares_images = False

    def forward(self, reflectance: Tensor, illumination: Tensor, lq: Tensor) -> Tensor:
        return self.loss_weight * F.l1_loss((reflectance + 1) / 2 * illumination, lq)
