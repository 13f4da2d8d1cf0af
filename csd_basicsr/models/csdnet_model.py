"""Paired training, and the whole of its objective."""

from basicsr.utils.registry import MODEL_REGISTRY

from csd_basicsr.errors import CSDError
from csd_basicsr.models.base_model import DECOMPOSITION_LOSSES, CSDBaseModel, LossTerms
from csd_basicsr.models.model_options import PairedTrainOptions


@MODEL_REGISTRY.register()
class CSDNetModel(CSDBaseModel):
    """Trains a generator on dark photos and their references.

    The paper minimises the sum of three losses, each of weight 1:

        pixel_opt           MSE between the result and the reference
        perceptual_opt      MSE between their VGG-16 features
        illumination_opt    smooth L1 between the illumination and the input's grey

    Each loss is on when the option file names it, and carries its own weight. Their formulas are in `losses/`.
    """

    declared_options = CSDBaseModel.declared_options | {"train": PairedTrainOptions}

    def objective(self) -> LossTerms:
        terms: LossTerms = {}

        # On the decomposition
        if "illumination_opt" in self.losses:
            terms["l_illumination"] = self.loss("illumination_opt", self.illumination, self.lq)
        if "reconstruction_opt" in self.losses:  # for the ablations that divide nowhere
            terms["l_reconstruction"] = self.loss("reconstruction_opt", self.reflectance, self.illumination, self.lq)

        # On the result
        if "pixel_opt" in self.losses:
            terms["l_pix"] = self.loss_against("pixel_opt", self.gt)
        if "ssim_opt" in self.losses:
            terms["l_ssim"] = self.loss_against("ssim_opt", self.gt)
        if "contrast_opt" in self.losses:
            terms["l_contrast"] = self.loss("contrast_opt", self.output, self.lq)
        if "perceptual_opt" in self.losses:
            terms["l_percep"], terms["l_style"] = self.perceptual_loss(self.output, self.gt, self.lq)

        # Under any other key that ends in _opt, such as a loss of your own
        return terms | self.further_losses(self.gt)

    def init_training_settings(self) -> None:
        super().init_training_settings()
        if not self.losses.keys() - DECOMPOSITION_LOSSES:
            raise CSDError("CSDNetModel needs a loss on its result: name pixel_opt or perceptual_opt under train.")
