import random

import torch
from basicsr.archs import build_network
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.losses.gan_loss import CSDLeastSquaresGANLoss
from csd_basicsr.models.base_model import CSDBaseModel

# By each discriminator's name in checkpoints and logs: the keys of its network, loss, weights and strictness.
JUDGES = {
    "d": ("network_d", "gan_opt", "pretrain_network_d", "strict_load_d"),
    "d_local": ("network_d_local", "local_gan_opt", "pretrain_network_d_local", "strict_load_d_local"),
}


def as_bright_as(targets: Tensor, images: Tensor) -> Tensor:
    """Each image times the gain that gives it its target's mean, clipped to 0..1."""
    wanted, present = (batch.mean((1, 2, 3), keepdim=True) for batch in (targets, images))
    return (images * wanted / present.clamp_min(1e-6)).clamp(0, 1)


@MODEL_REGISTRY.register()
class CSDGANModel(CSDBaseModel):
    """Unpaired training: one discriminator judges whole crops and another small patches, and every other loss
    holds the result to the content of the dark input."""

    is_unpaired = True
    loss_options = ("pixel_opt", "perceptual_opt", "gan_opt", "local_gan_opt")

    def setup_optimizers(self) -> None:
        super().setup_optimizers()
        self.discriminators: dict[str, nn.Module] = {}
        self.gan_losses = {}
        for label, (network, loss, weights, strict) in JUDGES.items():
            if bool(self.opt.get(network)) != (loss in self.losses):
                raise CSDError(f"{network} and train:{loss} go together: give both or neither.")
            if loss in self.losses:
                if not isinstance(self.losses[loss], CSDLeastSquaresGANLoss):
                    raise CSDError(f"train:{loss} must be a CSDLeastSquaresGANLoss, or a subclass of it.")
                self.gan_losses[label] = self.losses[loss]
                self.discriminators[label] = self.model_to_device(build_network(self.opt[network]))
                self.load_pretrained(self.discriminators[label], weights, strict)
        if not (self.discriminators and self.opt["train"].get("optim_d")):
            raise CSDError("CSDGANModel needs network_d or network_d_local, and train:optim_d.")
        self.optimizer_d = self.add_optimizer(self.opt["train"]["optim_d"], *self.discriminators.values())

    def train_step(self) -> dict[str, Tensor]:
        # The generator's step needs no gradients for the discriminators, nor DDP's averaging of them.
        judges = {label: self.get_bare_model(net).requires_grad_(False) for label, net in self.discriminators.items()}
        terms = super().train_step()
        for judge in judges.values():
            judge.requires_grad_(True)
        with self.autocast():
            verdicts = self._adversarial(self.discriminators, self.output.detach(), is_disc=True)
        return terms | self.descend(self.optimizer_d, verdicts)

    def image_losses(self) -> dict[str, Tensor | None]:
        if self.output.shape != self.lq.shape:
            raise CSDError("CSDGANModel compares the result with its input, so the generator cannot change the size.")
        self.corners = self._draw_corners()
        judges = {label: self.get_bare_model(net) for label, net in self.discriminators.items()}
        terms = self._adversarial(judges, self.output, is_disc=False)
        # Even VGG's features change with exposure, so the input as it is would hold the result in the dark.
        content = as_bright_as(self.output.detach(), self.lq)
        if pixel_loss := self.losses.get("pixel_opt"):
            terms["l_pix"] = pixel_loss(self.output, content)
        if perceptual_loss := self.losses.get("perceptual_opt"):
            terms["l_percep"], terms["l_style"] = perceptual_loss(self.output, content)
            if "d_local" in judges:
                terms["l_percep_local"], _ = perceptual_loss(self._patches(self.output), self._patches(content))
        return terms | self.further_terms(content)

    def _adversarial(self, judges: dict[str, nn.Module], fake: Tensor, is_disc: bool) -> dict[str, Tensor | None]:
        terms = {}
        for label, judge in judges.items():
            images = [self._patches(image) if label == "d_local" else image for image in (self.gt, fake)]
            # One pass for DDP's sake in the discriminator's step; two in the generator's, to skip a backward half.
            scores = judge(torch.cat(images)).chunk(2) if is_disc else map(judge, images)
            terms[f"l_{label}" if is_disc else f"l_g_against_{label}"] = self.gan_losses[label](*scores, is_disc)
        return terms

    def _draw_corners(self) -> list[tuple[int, int]]:
        self.patch_size = min(self.opt["train"].get("patch_size", 32), *self.lq.shape[2:])
        rows, columns = (side - self.patch_size for side in self.lq.shape[2:])
        count = self.opt["train"].get("patches_per_image", 6)
        return [(random.randint(0, rows), random.randint(0, columns)) for _ in range(count)]

    def _patches(self, images: Tensor) -> Tensor:
        side = self.patch_size
        return torch.cat([images[..., top : top + side, left : left + side] for top, left in self.corners])

    def save(self, epoch: int, current_iter: int | str) -> None:
        if current_iter != "best":
            for label, net in self.discriminators.items():  # before the state, which promises that they exist
                self.save_network(net, f"net_{label}", current_iter)
        super().save(epoch, current_iter)
