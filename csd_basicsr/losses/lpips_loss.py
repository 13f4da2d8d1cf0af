"""LPIPS as a training loss."""

from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.losses.basic_loss import WeightedLoss
from csd_basicsr.losses.learned_distances import SMALLEST_SIDE, lpips_network


@LOSS_REGISTRY.register()
class CSDLPIPSLoss(WeightedLoss):
    """LPIPS on VGG-16, the backbone that its authors advise for training.

    Args:
        loss_weight: The factor on the loss.
        vgg_weights: A local file to use in place of the model hub's.
    """

    def __init__(self, loss_weight: float = 1.0, vgg_weights: ExistingPath | None = None) -> None:
        super().__init__(loss_weight)
        self.lpips = lpips_network("vgg", vgg_weights)

    def forward(self, result: Tensor, reference: Tensor) -> Tensor:
        if min(result.shape[2:]) < SMALLEST_SIDE:
            raise CSDError(f"CSDLPIPSLoss needs crops (gt_size) of at least {SMALLEST_SIDE} pixels.")
        return self.loss_weight * self.lpips(result, reference, normalize=True).float().mean()
