from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.losses.basic_loss import WeightedLoss


@LOSS_REGISTRY.register()
class CSDLeastSquaresGANLoss(WeightedLoss):
    """Least squares on a discriminator's scores, each relative to the other kind's mean unless told otherwise."""

    compares_images = False

    def __init__(self, loss_weight: float = 1.0, relativistic: bool = True) -> None:
        super().__init__(loss_weight)
        self.relativistic = relativistic

    def forward(self, real: Tensor, fake: Tensor, is_disc: bool) -> Tensor:
        """As in BasicSR's GANLoss, the weight applies to the generator alone."""
        if self.relativistic:
            real, fake = real - fake.mean(), fake - real.mean()
        if is_disc:
            return ((real - 1).square().mean() + fake.square().mean()) / 2
        fooling = (fake - 1).square().mean()
        return self.loss_weight * ((real.square().mean() + fooling) / 2 if self.relativistic else fooling)
