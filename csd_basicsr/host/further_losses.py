"""Losses under `*_opt` keys that a model does not read itself. Each compares the result with its target."""

import inspect
from typing import Any

from basicsr.losses import build_loss
from basicsr.losses.basic_loss import WeightedTVLoss
from basicsr.losses.gan_loss import GANLoss
from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor, nn

from csd_basicsr.host.reflection import words_in_source


def further_keys(model: type, train: dict[str, Any]) -> list[str]:
    """Sorted, since the order of a sum decides its rounding."""
    if not issubclass(model, SRModel):
        return []
    keys = sorted(key for key, section in train.items() if key.endswith("_opt") and isinstance(section, dict))
    return [key for key in keys if key not in words_in_source(model) and _compares(train[key])]


def _compares(section: dict[str, Any]) -> bool:
    """An unknown type passes here, for the option check to name."""
    name = str(section.get("type"))
    loss = LOSS_REGISTRY.get(name) if name in LOSS_REGISTRY else object
    return getattr(loss, "compares_images", not (inspect.isclass(loss) and issubclass(loss, GANLoss)))


def compare(loss: nn.Module, result: Tensor, target: Tensor) -> Tensor:
    if isinstance(loss, WeightedTVLoss):  # it would take the target for weights
        return loss(result)
    terms = loss(result, target)
    is_pair = isinstance(terms, tuple)  # as from a perceptual loss: content and style, either of them None
    return sum(term for term in terms if term is not None) if is_pair else terms  # type: ignore[return-value]


class _Sum(nn.ModuleList):
    def forward(self, result: Tensor, target: Tensor) -> Tensor:
        return sum(compare(loss, result, target) for loss in self)  # type: ignore[return-value]


def join_pixel_loss(model: Any) -> None:
    """A stock model's step has no place for more terms, so they become part of its pixel loss."""
    train = model.opt["train"]
    if hasattr(model, "cri_pix") and (keys := further_keys(type(model), train)):
        own = [model.cri_pix] if model.cri_pix else []
        model.cri_pix = _Sum(own + [build_loss(train[key]).to(model.device) for key in keys])
