"""The losses that compare pixels: the paper's pixel, illumination and reconstruction losses, and our matched L1."""

import torch.nn.functional as F
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor, nn

from csd_basicsr.networks.guidance import to_grey

LOWEST_MEAN = 0.01  # results are not clamped, so their mean can reach zero


class WeightedLoss(nn.Module):
    """A loss whose value is multiplied by `loss_weight`, as BasicSR's are."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight


@LOSS_REGISTRY.register()
class CSDPixelLoss(WeightedLoss):
    """The paper's pixel loss: the mean squared error on its scale of -1..1, for images given in 0..1."""

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        return self.loss_weight * 4 * F.mse_loss(result, reference)  # twice the range gives four times the error


@LOSS_REGISTRY.register()
class CSDIlluminationLoss(WeightedLoss):
    """The paper's illumination loss: smooth L1 between the illumination and the grey of the dark input."""

    needs_own_key = True  # so that a misspelt `illumination_opt` is named, and does not add the loss a second time

    def forward(self, illumination: Tensor, lq: Tensor) -> Tensor:
        return self.loss_weight * F.smooth_l1_loss(illumination, to_grey(lq))


@LOSS_REGISTRY.register()
class CSDReconstructionLoss(WeightedLoss):
    """L1 between the dark input and reflectance times illumination. It joins the streams where no division does."""

    needs_own_key = True

    def forward(self, reflectance: Tensor, illumination: Tensor, lq: Tensor) -> Tensor:
        reconstruction = (reflectance + 1) / 2 * illumination
        return self.loss_weight * F.l1_loss(reconstruction, lq)


@LOSS_REGISTRY.register()
class CSDMatchedL1Loss(WeightedLoss):
    """L1 after scaling each result to its reference's mean, so that a crop's exposure costs nothing.

    A network that sees too little to know the exposure otherwise hedges, with grey and flat pictures.

    Args:
        loss_weight: The factor on the loss.
        per_channel: Whether each colour is scaled by itself, so that a colour cast costs nothing either.
    """

    def __init__(self, loss_weight: float = 1.0, per_channel: bool = False) -> None:
        super().__init__(loss_weight)
        self.per_channel = per_channel

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        return self.loss_weight * F.l1_loss(matched_to(reference, result, self.per_channel), reference)


def matched_to(reference: Tensor, result: Tensor, per_channel: bool) -> Tensor:
    """Scale each result, or each of its channels, to the mean of its reference."""
    axes = (2, 3) if per_channel else (1, 2, 3)
    result_mean = result.mean(axes, keepdim=True).clamp_min(LOWEST_MEAN)
    reference_mean = reference.mean(axes, keepdim=True).clamp_min(LOWEST_MEAN)
    return result * (reference_mean / result_mean)
