"""Other people's networks, which spandrel recognises from their weights alone."""

import math
import warnings
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from csd_basicsr.checkpoints.size_limit import no_larger_than
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import window_of
from csd_basicsr.geometry.padding_torch import crop_to, pad_to, padded_side
from csd_basicsr.networks.description import Description

if TYPE_CHECKING:
    from spandrel import ModelDescriptor

UPSCALING_TILE = 400  # an upscaler's features are as large as its result
WHOLE_PICTURE_TILE = 2048  # for a network that sees all of its input, so that each tile would get its own exposure


class UnknownNetworkError(CSDError):
    """spandrel does not know these weights."""


class PublishedNetwork(nn.Module):
    """Gives what spandrel's own call does, but not clamped, and with gradients. A grey network runs on each channel.

    Args:
        weights: The state dict, from which spandrel tells the architecture and its settings.
    """

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        found = _recognise(weights)
        self.title = found.architecture.name
        channels = found.input_channels, found.output_channels
        if found.purpose == "Inpainting" or channels not in ((1, 1), (3, 3)):
            raise CSDError(f"this {self.title} does not turn one RGB or grey picture into another")
        self.model = found.model
        self.call: Any = found._call_fn  # it picks the picture from whatever the model returns
        self.size_requirements = found.size_requirements
        self.channels = found.input_channels
        self.description = _describe(found)

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        padded = pad_to(image, *self._padded_size(height, width), is_centred=False)
        # For a grey network, each colour becomes a picture in the batch. Some, such as RCAN, overwrite their input.
        batch = padded.reshape(-1, self.channels, *padded.shape[2:]).clone()
        result = self.call(self.model, batch)
        result = result.reshape(-1, 3, *result.shape[2:])
        return crop_to(result, height, width, self.description.scale, is_centred=False).to(image.dtype)

    def _padded_size(self, height: int, width: int) -> tuple[int, int]:
        required = self.size_requirements
        height = padded_side(height, required.minimum, required.multiple_of)
        width = padded_side(width, required.minimum, required.multiple_of)
        if required.square:
            height = width = max(height, width)
        return height, width


def _recognise(weights: dict[str, Tensor]) -> ModelDescriptor:
    import spandrel  # it takes a second or two

    try:
        with no_larger_than(weights), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about how their authors call PyTorch
            return spandrel.MAIN_REGISTRY.load(weights)
    except spandrel.UnsupportedModelError:
        raise UnknownNetworkError(
            "it does not record its network, and is none that spandrel knows; "
            "name that with network_type, or --network-type"
        ) from None


def _describe(found: ModelDescriptor) -> Description:
    from spandrel import ModelTiling

    window = window_of(found.model)
    description = Description(found.scale, multiple=math.lcm(found.size_requirements.multiple_of, window))
    if found.scale > 1:
        return description._replace(tile=UPSCALING_TILE)
    sees_whole_picture = found.tiling is not ModelTiling.SUPPORTED and window == 1
    if sees_whole_picture:
        return description._replace(tile=WHOLE_PICTURE_TILE)
    return description
