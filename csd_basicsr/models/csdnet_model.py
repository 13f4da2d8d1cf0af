from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.models.base_model import DECOMPOSITION_LOSSES, CSDBaseModel


@MODEL_REGISTRY.register()
class CSDNetModel(CSDBaseModel):
    """Paired training. Every loss that is not on the decomposition compares the result with its reference."""

    def init_training_settings(self) -> None:
        super().init_training_settings()
        self.comparisons = [key for key in self.losses if key not in DECOMPOSITION_LOSSES]
        if not self.comparisons:
            raise CSDError("CSDNetModel needs a loss on its result: name pixel_opt or perceptual_opt under train.")

    def image_losses(self) -> dict[str, Tensor | None]:
        return self.compared(self.comparisons, self.output, self.gt)
