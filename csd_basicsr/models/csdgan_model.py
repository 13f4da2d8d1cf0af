import random
from typing import Any

import torch
from basicsr.archs import build_network
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.options.values import Count, Section
from csd_basicsr.losses.gan_loss import CSDLeastSquaresGANLoss
from csd_basicsr.models.base_model import CSDBaseModel, TopOptions, TrainOptions

DISCRIMINATORS = {"d": "gan_opt", "d_local": "local_gan_opt"}  # as in network_d and net_d_1000.pth, with their losses


class GANTopOptions(TopOptions):
    network_d: Any = None
    network_d_local: Any = None


class GANPathOptions(Section):
    pretrain_network_d: str | None = None
    pretrain_network_d_local: str | None = None
    strict_load_d: bool | None = None
    strict_load_d_local: bool | None = None


class GANTrainOptions(TrainOptions):
    optim_d: Any = None
    gan_opt: Any = None
    local_gan_opt: Any = None
    patch_size: Count = 32
    patches_per_image: Count = 6


def as_bright_as(targets: Tensor, images: Tensor) -> Tensor:
    """Each image times the gain that gives it its target's mean, clipped to 0..1."""
    wanted, present = (batch.mean((1, 2, 3), keepdim=True) for batch in (targets, images))
    return (images * wanted / present.clamp_min(1e-6)).clamp(0, 1)


@MODEL_REGISTRY.register()
class CSDGANModel(CSDBaseModel):
    """Unpaired training: one discriminator judges whole crops and another small patches, and every other loss
    holds the result to the content of the dark input."""

    is_unpaired = True
    declared_options = CSDBaseModel.declared_options | {
        "top": GANTopOptions,
        "path": GANPathOptions,
        "train": GANTrainOptions,
    }

    def setup_optimizers(self) -> None:
        super().setup_optimizers()
        self.discriminators: dict[str, nn.Module] = {}
        self.options = GANTrainOptions.model_validate(self.opt["train"])
        for label, loss in DISCRIMINATORS.items():
            if bool(self.opt.get(network := f"network_{label}")) != (loss in self.losses):
                raise CSDError(f"{network} and train:{loss} go together: give both or neither.")
            if loss in self.losses:
                if not isinstance(self.losses[loss], CSDLeastSquaresGANLoss):
                    raise CSDError(f"train:{loss} must be a CSDLeastSquaresGANLoss, or a subclass of it.")
                self.discriminators[label] = self.model_to_device(build_network(self.opt[network]))
                self.load_pretrained(self.discriminators[label], label)
        if not (self.discriminators and self.opt["train"].get("optim_d")):
            raise CSDError("CSDGANModel needs network_d or network_d_local, and train:optim_d.")
        self.optimizer_d = self.add_optimizer(self.opt["train"]["optim_d"], *self.discriminators.values())

    def train_step(self) -> dict[str, Tensor]:
        # The generator's step needs no gradients for the discriminators, nor DDP's averaging of them.
        nets = {label: self.get_bare_model(net).requires_grad_(False) for label, net in self.discriminators.items()}
        terms = super().train_step()
        for net in nets.values():
            net.requires_grad_(True)
        with self.autocast():
            own_terms = self._adversarial(self.discriminators, self.output.detach(), is_disc=True)
        return terms | self.descend(self.optimizer_d, own_terms)

    def image_losses(self) -> dict[str, Tensor | None]:
        if self.output.shape != self.lq.shape:
            raise CSDError("CSDGANModel compares the result with its input, so the generator cannot change the size.")
        self.corners = self._draw_corners()
        nets = {label: self.get_bare_model(net) for label, net in self.discriminators.items()}
        terms = self._adversarial(nets, self.output, is_disc=False)
        # Even VGG's features change with exposure, so the input as it is would hold the result in the dark.
        content = as_bright_as(self.output.detach(), self.lq)
        if "pixel_opt" in self.losses:
            terms["l_pix"] = self.target_term("pixel_opt", content)
        if "perceptual_opt" in self.losses:
            pictures = self.output, content, self.lq
            terms["l_percep"], terms["l_style"] = self.perceptual_terms(*pictures)
            if "d_local" in nets:
                terms["l_percep_local"], _ = self.perceptual_terms(*map(self._patches, pictures))
        return terms | self.further_terms(content)

    def _adversarial(self, nets: dict[str, nn.Module], fake: Tensor, is_disc: bool) -> dict[str, Tensor | None]:
        terms: dict[str, Tensor | None] = {}
        for label, net in nets.items():
            images = [self._patches(image) if label == "d_local" else image for image in (self.gt, fake)]
            # One pass for DDP's sake in the discriminator's step; two in the generator's, to skip a backward half.
            scores = net(torch.cat(images)).chunk(2) if is_disc else map(net, images)
            name = f"l_{label}" if is_disc else f"l_g_against_{label}"
            terms[name] = self.term(DISCRIMINATORS[label], *scores, is_disc)
        return terms

    def _draw_corners(self) -> list[tuple[int, int]]:
        self.patch_size = min(self.options.patch_size, *self.lq.shape[2:])
        rows, columns = (side - self.patch_size for side in self.lq.shape[2:])
        return [(random.randint(0, rows), random.randint(0, columns)) for _ in range(self.options.patches_per_image)]

    def _patches(self, images: Tensor) -> Tensor:
        side = self.patch_size
        return torch.cat([images[..., top : top + side, left : left + side] for top, left in self.corners])

    def save(self, epoch: int, current_iter: int | str) -> None:
        if current_iter != "best":
            for label, net in self.discriminators.items():  # before the state, which promises that they exist
                self.save_network(net, f"net_{label}", current_iter)
        super().save(epoch, current_iter)
