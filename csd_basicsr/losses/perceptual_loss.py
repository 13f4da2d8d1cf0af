"""The paper's perceptual loss."""

import torch
import torch.nn.functional as F
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.losses.vgg import load_vgg16_features

SMALLEST_SIDE = 16  # relu5_1 is at an eighth of the size, and one value cannot be normalised


@LOSS_REGISTRY.register()
class CSDPerceptualLoss(nn.Module):
    """Mean squared error between instance-normalised VGG-16 relu5_1 features.

    Args:
        perceptual_weight: The factor on the loss.
        vgg_weights: A local file to use in place of the model hub's.
    """

    def __init__(self, perceptual_weight: float = 1.0, vgg_weights: ExistingPath | None = None) -> None:
        super().__init__()
        self.perceptual_weight = perceptual_weight
        self.vgg = load_vgg16_features(vgg_weights)

    def forward(self, result: Tensor, reference: Tensor) -> tuple[Tensor, None]:
        """Return the loss and no style term: the pair that BasicSR's models expect of a perceptual loss."""
        if min(result.shape[2:]) < SMALLEST_SIDE:
            raise CSDError(f"CSDPerceptualLoss needs crops (gt_size) of at least {SMALLEST_SIDE} pixels.")
        with torch.no_grad():
            wanted = self._features(reference)
        return self.perceptual_weight * F.mse_loss(self._features(result), wanted), None

    def _features(self, image: Tensor) -> Tensor:
        return F.instance_norm(self.vgg(image).float())
