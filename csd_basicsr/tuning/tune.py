"""The one pass from a plain network to the tuned one. Names, weights and state dicts stay as they are."""

from fnmatch import fnmatchcase

import torch
from torch import nn

from csd_basicsr.networks.generator import Generator
from csd_basicsr.tuning.kernels import fast_form
from csd_basicsr.tuning.precision import in_float32


def tune[Module: nn.Module](module: Module) -> Module:
    """In place: everything becomes channels-last, and the layers of our own networks get their fast forms.

    Other networks keep their layers, since a fast form may overwrite its input.
    """
    for network in module.modules():
        if isinstance(network, Generator) and network.parts() == [network]:
            for name, layer in network.named_modules():
                layer.__class__ = fast_form(layer)
                if any(fnmatchcase(name, pattern) for pattern in network.sensitive):
                    layer.__class__ = in_float32(type(layer))  # type: ignore[arg-type]
    # `to` would also try it on tensors of five dimensions, and fail.
    return module._apply(lambda tensor: tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor)
