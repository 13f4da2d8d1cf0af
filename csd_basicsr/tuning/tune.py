"""The one pass from a plain network to the tuned one. Names, weights and state dicts stay as they are."""

from fnmatch import fnmatchcase

import torch
from torch import nn

from csd_basicsr.networks.generator import Generator
from csd_basicsr.tuning.kernels import fast_form
from csd_basicsr.tuning.precision import in_float32


def tune[Module: nn.Module](module: Module) -> Module:
    """Make a module channels-last, and give the layers of our own networks their fast forms. It changes in place.

    Other networks keep their layers, since a fast form may overwrite its input.
    """
    for network in module.modules():
        # A chain is passed over, since it may hold other networks. Ours in it come up in their own turn.
        if isinstance(network, Generator) and network.parts() == [network]:
            _swap_layers(network)
    return module._apply(_to_channels_last)  # `to` would also try it on tensors of five dimensions, and fail


def _swap_layers(network: Generator) -> None:
    for name, layer in network.named_modules():
        form = fast_form(layer)
        if any(fnmatchcase(name, pattern) for pattern in network.fp32_modules):
            form = in_float32(form)
        layer.__class__ = form


def _to_channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
