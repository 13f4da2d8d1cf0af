"""Losses under `*_opt` keys that a model does not read itself. Each is one more term of its objective."""

import inspect
from typing import Any

from basicsr.losses.gan_loss import GANLoss
from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import LOSS_REGISTRY

from csd_basicsr.host.options.declarations import guessed_model_keys, model_rules


def further_keys(model: type, train: dict[str, Any]) -> list[str]:
    """Return the keys in `train` that hold a further loss, sorted, since the order of a sum decides its rounding."""
    if not issubclass(model, SRModel):
        return []
    declared_keys = model_rules(model, "train").model_fields
    other_keys = train.keys() - guessed_model_keys(model, "train").union(declared_keys)
    return sorted(key for key in other_keys if key.endswith("_opt") and suits_any_key(train[key]))


def suits_any_key(section: object) -> bool:
    """Say whether a section of options builds a loss that may stand under any key, as an adversarial one may not."""
    if not isinstance(section, dict):
        return False
    name = str(section.get("type"))
    if name not in LOSS_REGISTRY:
        return True  # so that the option check goes on to name the unknown type
    loss = LOSS_REGISTRY.get(name)
    is_stock_gan_loss = inspect.isclass(loss) and issubclass(loss, GANLoss)
    return not getattr(loss, "needs_own_key", is_stock_gan_loss)
