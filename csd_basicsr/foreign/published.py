"""Other people's networks, which spandrel recognises from their weights alone."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import window_of
from csd_basicsr.geometry.padding import rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.networks.description import Description

UPSCALING_TILE = 400  # an upscaler's features are as large as its result
WHOLE_PICTURE_TILE = 2048  # for a network that sees all of its input, so that each tile would get its own exposure


class UnknownNetworkError(CSDError):
    """spandrel does not know these weights."""


class PublishedNetwork(nn.Module):
    """Gives what spandrel's own call does, but not clamped, and with gradients. A grey network runs on each channel."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        import spandrel  # it takes a second or two

        try:
            with no_larger_than(weights), warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # about how their authors call PyTorch
                found: Any = spandrel.MAIN_REGISTRY.load(weights)
        except spandrel.UnsupportedModelError:
            raise UnknownNetworkError(
                "it does not record its network, and is none that spandrel knows; "
                "name that with network_type, or --network-type"
            ) from None
        self.title = found.architecture.name
        if found.purpose == "Inpainting" or (found.input_channels, found.output_channels) not in ((1, 1), (3, 3)):
            raise CSDError(f"this {self.title} does not turn one RGB or grey picture into another")
        self.model, self.call, self.needs = found.model, found._call_fn, found.size_requirements
        self.channels, window = found.input_channels, window_of(found.model)
        sees_all = found.tiling is not spandrel.ModelTiling.SUPPORTED and window == 1
        tile = UPSCALING_TILE if found.scale > 1 else WHOLE_PICTURE_TILE if sees_all else Description().tile
        self.description = Description(found.scale, math.lcm(self.needs.multiple_of, window), tile=tile)

    def forward(self, image: Tensor) -> Tensor:
        size: Any = image.shape[2:]
        sides = [rounded_up(torch.sym_max(side, self.needs.minimum), self.needs.multiple_of) for side in size]
        height, width = [max(sides)] * 2 if self.needs.square else sides
        padded = pad_to(image, height, width, is_centred=False)
        planes = padded.reshape(-1, self.channels, *padded.shape[2:]).clone()  # some, such as RCAN, overwrite it
        result = self.call(self.model, planes)
        result = result.reshape(-1, 3, *result.shape[2:])
        return crop_to(result, size[0], size[1], self.description.scale, is_centred=False).to(image.dtype)
