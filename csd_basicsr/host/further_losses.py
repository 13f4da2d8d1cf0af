"""Losses under `*_opt` keys that a model does not read itself. Each compares the result with its target."""

import inspect
from typing import Any

from basicsr.losses import build_loss
from basicsr.losses.basic_loss import WeightedTVLoss
from basicsr.losses.gan_loss import GANLoss
from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import LOSS_REGISTRY
from torch import Tensor, nn

from csd_basicsr.host.options.declarations import guessed_model_keys, model_rules


def further_keys(model: type, train: dict[str, Any]) -> list[str]:
    """Sorted, since the order of a sum decides its rounding."""
    if not issubclass(model, SRModel):
        return []
    own = guessed_model_keys(model, "train").union(model_rules(model, "train").model_fields)
    return sorted(key for key in train.keys() - own if key.endswith("_opt") and compares_images(train[key]))


def compares_images(section: Any) -> bool:
    """An unknown type passes here, for the option check to name."""
    if not isinstance(section, dict):
        return False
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
