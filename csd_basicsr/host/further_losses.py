"""Losses under `*_opt` keys that a model does not read itself. Each is a term on the result."""

import inspect
from typing import Any

from basicsr.losses.gan_loss import GANLoss
from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import LOSS_REGISTRY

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
