"""Finding the networks and losses of any model, since BasicSR keeps no list of them."""

from collections.abc import Iterator

from basicsr.models.base_model import BaseModel
from basicsr.utils.registry import LOSS_REGISTRY
from torch import nn


def losses_of(model: BaseModel) -> dict[str, nn.Module]:
    """Name each registered loss by its place and its class. Training states keep what it learned under that name."""
    return {f"{place} ({type(module).__name__})": module for module, place in _held(model).items() if _is_loss(module)}


def networks_of(model: BaseModel) -> list[nn.Module]:
    """Return the other modules, without the wrappers of a distributed run."""
    return [model.get_bare_model(module) for module in _held(model) if not _is_loss(module)]


def _is_loss(module: nn.Module) -> bool:
    return any(isinstance(loss, type) and isinstance(module, loss) for _, loss in LOSS_REGISTRY)


def _held(model: BaseModel) -> dict[nn.Module, str]:
    places: dict[nn.Module, str] = {}
    for attribute, value in vars(model).items():
        for place, content in _contents(attribute, value):
            if isinstance(content, nn.Module):
                places.setdefault(content, place)
    return places


def _contents(attribute: str, value: object) -> Iterator[tuple[str, object]]:
    is_loss = isinstance(value, nn.Module) and _is_loss(value)  # which may be a container itself
    if isinstance(value, dict | nn.ModuleDict) and not is_loss:
        yield from value.items()
    elif isinstance(value, list | tuple | nn.ModuleList) and not is_loss:
        yield from ((f"{attribute}.{position}", content) for position, content in enumerate(value))
    else:
        # The pixel loss has one name, whether or not further losses have joined it.
        yield "pixel_opt" if attribute == "cri_pix" else attribute, value
