"""Running a network that does not describe itself, on pictures of any size."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.padding import rounded_up
from csd_basicsr.geometry.padding_torch import crop_to, pad_to
from csd_basicsr.networks.description import Description

LARGEST_TRIED = 128
SMALLEST_SIDE = 32  # a network may pool a tiny image away to nothing
USUAL_CHANNELS = 1, 3, 4  # grey, RGB and packed raw
WRONG_SIZE = AssertionError, RuntimeError, ValueError  # what networks raise for one


def one_picture(network: nn.Module, result: Any) -> Tensor:
    """Which of several results is the picture differs from one paper to the next, so we do not guess."""
    if not isinstance(result, Tensor):
        raise CSDError(
            f"{type(network).__name__} returns a {type(result).__name__}, and not one picture. "
            "Use a subclass whose forward picks it out, as in `return super().forward(x)[0]`."
        )
    return result


def title_of(network: nn.Module) -> str:
    return str(getattr(network, "title", type(network).__name__))


def scale_of(image: Tensor, result: Tensor) -> int | None:
    scale = result.shape[-2] // image.shape[-2]
    return scale if result.shape[-2:] == tuple(scale * side for side in image.shape[-2:]) else None


def window_of(network: nn.Module) -> int:
    """Of a transformer such as SwinIR, or else 1."""
    sizes = (getattr(module, "window_size", 1) for module in network.modules())
    return max(size for size in (1, *sizes) if isinstance(size, int))


@torch.no_grad()
def described_by_trial(network: nn.Module, like: Tensor, given: int | None = None) -> Description:
    """At the smallest multiple at which it runs and gives the same picture, perhaps enlarged. It ends in eval mode."""
    network.eval()
    first = given or window_of(network)
    failure: object = "its result is not the input's size or a whole multiple of it"
    for multiple in (first * 2**power for power in range(8) if first * 2**power <= max(LARGEST_TRIED, first)):
        odd = math.ceil(SMALLEST_SIDE / multiple) | 1
        image = like.new_zeros(1, like.shape[1], odd * multiple, (odd + 2) * multiple)
        try:
            if scale := scale_of(image, one_picture(network, network(image))):
                return Description(scale, given or multiple)
        except WRONG_SIZE as error:
            failure = error
    if count := other_channels_taken(network, image):
        raise CSDError(f"{type(network).__name__} takes {channels(count)}, but the pictures have {like.shape[1]}.")
    raise CSDError(f"{type(network).__name__} ran on none of the sizes tried; give its `multiple`: {failure}")


def other_channels_taken(network: nn.Module, like: Tensor) -> int | None:
    """Find the number of channels that the network takes, if it fails on those of `like`. It ends in eval mode."""
    present = like.shape[-3]
    for count in (present, *USUAL_CHANNELS):
        if runs_on(network, like.new_zeros(1, *like.shape[1:-3], count, *like.shape[-2:])):
            return None if count == present else count
    return None


@torch.no_grad()
def runs_on(network: nn.Module, image: Tensor) -> bool:
    try:
        network.eval()(image)
    except Exception:  # the caller already has an error to show
        return False
    return True


def channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"


def run_padded(network: Callable[[Tensor], Tensor], image: Tensor, description: Description) -> Tensor:
    height, width = image.shape[2:]
    sides: list[Any] = [torch.sym_max(side, SMALLEST_SIDE) for side in (height, width)]  # symbols, in an export
    result = network(pad_to(image, *(rounded_up(side, description.multiple) for side in sides)))
    return crop_to(result, height, width, description.scale).to(image.dtype)
