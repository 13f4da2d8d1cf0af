"""CSDGAN's adversarial loss."""

from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor

from csd_basicsr.losses.basic_loss import WeightedLoss


@LOSS_REGISTRY.register()
class CSDLeastSquaresGANLoss(WeightedLoss):
    """The paper's adversarial loss, which is relativistic average least squares.

    With a = D(real) - mean D(fake), and b = D(fake) - mean D(real):

        the discriminator minimises  (mean (a - 1)^2 + mean b^2) / 2
        the generator minimises      (mean a^2 + mean (b - 1)^2) / 2

    Args:
        loss_weight: The factor on the generator's loss. As in BasicSR's GANLoss, the discriminator's has none.
        relativistic: If false, a and b are the plain scores, and the generator minimises mean (b - 1)^2.
    """

    needs_own_key = True  # it takes a discriminator's scores

    def __init__(self, loss_weight: float = 1.0, relativistic: bool = True) -> None:
        super().__init__(loss_weight)
        self.relativistic = relativistic

    def forward(self, real: Tensor, fake: Tensor, is_disc: bool) -> Tensor:
        """Take the discriminator's scores, and return its own loss if `is_disc`, or else the generator's."""
        if self.relativistic:
            real, fake = real - fake.mean(), fake - real.mean()
        if is_disc:
            return ((real - 1).square().mean() + fake.square().mean()) / 2
        loss = (fake - 1).square().mean()
        if self.relativistic:
            loss = (real.square().mean() + loss) / 2
        return self.loss_weight * loss
