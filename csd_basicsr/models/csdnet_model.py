from typing import Any

from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.models.base_model import DECOMPOSITION_LOSSES, CSDBaseModel, TrainOptions


class PairedTrainOptions(TrainOptions):
    ssim_opt: Any = None
    contrast_opt: Any = None


@MODEL_REGISTRY.register()
class CSDNetModel(CSDBaseModel):
    """Paired training. Each loss is on when the option file names it."""

    declared_options = CSDBaseModel.declared_options | {"train": PairedTrainOptions}

    def init_training_settings(self) -> None:
        super().init_training_settings()
        if not self.losses.keys() - DECOMPOSITION_LOSSES:
            raise CSDError("CSDNetModel needs a loss on its result: name pixel_opt or perceptual_opt under train.")

    def image_losses(self) -> dict[str, Tensor | None]:
        terms: dict[str, Tensor | None] = {}
        if "pixel_opt" in self.losses:
            terms["l_pix"] = self.target_term("pixel_opt", self.gt)
        if "ssim_opt" in self.losses:
            terms["l_ssim"] = self.target_term("ssim_opt", self.gt)
        if "contrast_opt" in self.losses:
            terms["l_contrast"] = self.term("contrast_opt", self.output, self.lq)
        if "perceptual_opt" in self.losses:
            terms["l_percep"], terms["l_style"] = self.perceptual_terms(self.output, self.gt, self.lq)
        return terms | self.further_terms(self.gt)
