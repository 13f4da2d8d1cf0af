"""Unpaired training, and the whole of its objective."""

import random

import torch
from basicsr.archs import build_network
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.losses.gan_loss import CSDLeastSquaresGANLoss
from csd_basicsr.models.base_model import CSDBaseModel, LossTerms
from csd_basicsr.models.model_options import GANPathOptions, GANTopOptions, GANTrainOptions

GAN_LOSSES = {"d": "gan_opt", "d_local": "local_gan_opt"}  # by the labels in network_d and in net_d_1000.pth


@MODEL_REGISTRY.register()
class CSDGANModel(CSDBaseModel):
    """Trains a generator on dark photos and unrelated well-lit ones, which BasicSR calls `gt`.

    In the paper, the generator minimises the sum of:

        gan_opt             the adversarial loss against the global discriminator, which judges whole crops
        local_gan_opt       the same against the local one, which judges small patches
        perceptual_opt      MSE between the VGG-16 features of the result and the input, whole and on those patches
        illumination_opt    smooth L1 between the illumination and the input's grey

    Each loss is on when the option file names it, and carries its own weight. Their formulas are in `losses/`.
    """

    is_unpaired = True
    declared_options = CSDBaseModel.declared_options | {
        "top": GANTopOptions,
        "path": GANPathOptions,
        "train": GANTrainOptions,
    }

    def objective(self) -> LossTerms:
        if self.output.shape != self.lq.shape:
            raise CSDError("CSDGANModel compares the result with its input, so the generator cannot change the size.")
        self._draw_patches()
        terms: LossTerms = {}

        # On the decomposition
        if "illumination_opt" in self.losses:
            terms["l_illumination"] = self.loss("illumination_opt", self.illumination, self.lq)
        if "reconstruction_opt" in self.losses:  # for the ablations that divide nowhere
            terms["l_reconstruction"] = self.loss("reconstruction_opt", self.reflectance, self.illumination, self.lq)

        # To look like a well-lit photo
        for label, discriminator in self.discriminators.items():
            real, fake = self._shown_to(label, self.output)
            judge = self.get_bare_model(discriminator)  # it gets no gradients here, so DDP has none to average
            terms[f"l_g_against_{label}"] = self.loss(GAN_LOSSES[label], judge(real), judge(fake), False)

        # To show what the input shows. Even VGG's features change with exposure, so the input is brightened first.
        content = as_bright_as(self.output.detach(), self.lq)
        if "pixel_opt" in self.losses:
            terms["l_pix"] = self.loss_against("pixel_opt", content)
        if "perceptual_opt" in self.losses:
            terms["l_percep"], terms["l_style"] = self.perceptual_loss(self.output, content, self.lq)
            if "d_local" in self.discriminators:
                patches = [self._patches(images) for images in (self.output, content, self.lq)]
                terms["l_percep_local"], _ = self.perceptual_loss(*patches)

        # Under any other key that ends in _opt, such as a loss of your own
        return terms | self.further_losses(content)

    def discriminator_objective(self) -> LossTerms:
        """Return each discriminator's loss on the generator's latest result."""
        terms: LossTerms = {}
        for label, discriminator in self.discriminators.items():
            real, fake = self._shown_to(label, self.output.detach())
            real_scores, fake_scores = discriminator(torch.cat([real, fake])).chunk(2)  # DDP needs a single pass
            terms[f"l_{label}"] = self.loss(GAN_LOSSES[label], real_scores, fake_scores, True)
        return terms

    def train_step(self) -> dict[str, Tensor]:
        """Step the generator, and then the discriminators."""
        self._let_discriminators_learn(False)
        generator_terms = super().train_step()
        self._let_discriminators_learn(True)
        with self.autocast():
            discriminator_terms = self.discriminator_objective()
        return generator_terms | self.minimise(self.optimizer_d, discriminator_terms)

    def _let_discriminators_learn(self, learn: bool) -> None:
        for discriminator in self.discriminators.values():
            discriminator.requires_grad_(learn)

    def _shown_to(self, label: str, result: Tensor) -> tuple[Tensor, Tensor]:
        """Return the real and the fake images for one discriminator."""
        if label == "d_local":
            return self._patches(self.gt), self._patches(result)
        return self.gt, result

    def _draw_patches(self) -> None:
        """Choose the places of this step's patches, which are the same in every image."""
        height, width = self.lq.shape[2:]
        side = min(self.options.patch_size, height, width)
        self.patch_places = []
        for _ in range(self.options.patches_per_image):
            top = random.randint(0, height - side)
            left = random.randint(0, width - side)
            self.patch_places.append((slice(top, top + side), slice(left, left + side)))

    def _patches(self, images: Tensor) -> Tensor:
        return torch.cat([images[..., rows, columns] for rows, columns in self.patch_places])

    def setup_optimizers(self) -> None:
        """Also build the discriminators, which BasicSR has no earlier step for."""
        super().setup_optimizers()
        self.options = GANTrainOptions.model_validate(self.opt["train"])
        self.discriminators: dict[str, nn.Module] = {}
        for label, loss_key in GAN_LOSSES.items():
            network_key = f"network_{label}"
            if bool(self.opt.get(network_key)) != (loss_key in self.losses):
                raise CSDError(f"{network_key} and train:{loss_key} go together: give both or neither.")
            if loss_key not in self.losses:
                continue
            if not isinstance(self.losses[loss_key], CSDLeastSquaresGANLoss):
                raise CSDError(f"train:{loss_key} must be a CSDLeastSquaresGANLoss, or a subclass of it.")
            self.discriminators[label] = self.model_to_device(build_network(self.opt[network_key]))
            self.load_pretrained(self.discriminators[label], label)
        if not self.discriminators or not self.opt["train"].get("optim_d"):
            raise CSDError("CSDGANModel needs network_d or network_d_local, and train:optim_d.")
        self.optimizer_d = self.add_optimizer(self.opt["train"]["optim_d"], *self.discriminators.values())

    def save(self, epoch: int, current_iter: int | str) -> None:
        if current_iter != "best":
            for label, discriminator in self.discriminators.items():  # before the state, which promises that they exist
                self.save_network(discriminator, f"net_{label}", current_iter)
        super().save(epoch, current_iter)


def as_bright_as(targets: Tensor, images: Tensor) -> Tensor:
    """Multiply each image by the gain that gives it its target's mean, and clip it to 0..1."""
    target_means = targets.mean((1, 2, 3), keepdim=True)
    image_means = images.mean((1, 2, 3), keepdim=True)
    return (images * target_means / image_means.clamp_min(1e-6)).clamp(0, 1)
