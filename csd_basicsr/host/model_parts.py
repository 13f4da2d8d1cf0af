"""Finding the networks and losses of any model, since BasicSR keeps no list of them."""

from collections.abc import Iterator

from basicsr.models.base_model import BaseModel
from basicsr.utils.registry import LOSS_REGISTRY
from torch import nn


def losses_of(model: BaseModel) -> dict[str, nn.Module]:
    """Name each registered loss by its place and its class. Training states keep what it learned under that name."""
    places = _places_of_modules(model)
    return {f"{place} ({type(module).__name__})": module for module, place in places.items() if _is_loss(module)}


def networks_of(model: BaseModel) -> list[nn.Module]:
    """Return the modules that are not losses, without the wrappers of a distributed run."""
    return [model.get_bare_model(module) for module in _places_of_modules(model) if not _is_loss(module)]


def _is_loss(module: nn.Module) -> bool:
    return any(isinstance(loss, type) and isinstance(module, loss) for _, loss in LOSS_REGISTRY)


def _places_of_modules(model: BaseModel) -> dict[nn.Module, str]:
    """Return each module that the model holds, with the name of the first place where it is found."""
    places: dict[nn.Module, str] = {}
    for attribute, value in vars(model).items():
        for place, content in _contents(attribute, value):
            if isinstance(content, nn.Module):
                places.setdefault(content, place)
    return places


def _contents(attribute: str, value: object) -> Iterator[tuple[str, object]]:
    """Yield the items of a container, or else the value itself, each with the name of its place."""
    is_loss = isinstance(value, nn.Module) and _is_loss(value)  # which may be a container itself
    if isinstance(value, dict | nn.ModuleDict) and not is_loss:
        yield from value.items()
    elif isinstance(value, list | tuple | nn.ModuleList) and not is_loss:
        for position, content in enumerate(value):
            yield f"{attribute}.{position}", content
    elif attribute == "cri_pix":
        yield "pixel_opt", value  # the name that it also has once further losses have joined it
    else:
        yield attribute, value
