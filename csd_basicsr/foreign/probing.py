"""Running a network that does not describe itself, on pictures of any size."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.geometry.padding_torch import crop_to, pad_to, padded_side
from csd_basicsr.networks.description import Description

LARGEST_TRIED = 128
SMALLEST_SIDE = 32  # a network may pool a tiny image away to nothing
USUAL_CHANNELS = 1, 3, 4  # grey, RGB and packed raw
WRONG_SIZE = AssertionError, RuntimeError, ValueError  # what networks raise for one


def one_picture(network: nn.Module, result: object) -> Tensor:
    """Refuse a result that is not one tensor. Papers differ on which of several is the picture, so we do not guess."""
    if not isinstance(result, Tensor):
        raise CSDError(
            f"{type(network).__name__} returns a {type(result).__name__}, and not one picture. "
            "Use a subclass whose forward picks it out, as in `return super().forward(x)[0]`."
        )
    return result


def title_of(network: nn.Module) -> str:
    """Return what messages and reports call a network."""
    return str(getattr(network, "title", type(network).__name__))


def scale_of(image: Tensor, result: Tensor) -> int | None:
    """Return the whole factor by which the result is larger than the image, or None if there is no such factor."""
    height, width = image.shape[-2:]
    scale = result.shape[-2] // height
    return scale if result.shape[-2:] == (scale * height, scale * width) else None


def window_of(network: nn.Module) -> int:
    """Return the size of the attention windows in a transformer such as SwinIR, or else 1."""
    sizes = (getattr(module, "window_size", 1) for module in network.modules())
    return max(size for size in (1, *sizes) if isinstance(size, int))


@torch.no_grad()
def describe_by_trial(network: nn.Module, like: Tensor, given: int | None = None) -> Description:
    """Find a network's scale, and the multiple that its sides need, by running it on ever rounder sizes.

    The trial images have the channels, type and device of `like`. A `given` multiple is tried first, and is kept.
    The network is left in eval mode.
    """
    network.eval()
    first = given or window_of(network)
    failure: object = "its result is not the input's size or a whole multiple of it"
    multiple = first
    while multiple <= max(LARGEST_TRIED, first):
        odd = math.ceil(SMALLEST_SIDE / multiple) | 1  # so that the sides are no multiple of anything larger
        image = like.new_zeros(1, like.shape[1], odd * multiple, (odd + 2) * multiple)
        try:
            result = one_picture(network, network(image))
            if scale := scale_of(image, result):
                return Description(scale, given or multiple)
        except WRONG_SIZE as error:
            failure = error
        multiple *= 2
    if count := other_channels_taken(network, image):
        raise CSDError(
            f"{type(network).__name__} takes {channels_in_words(count)}, but the pictures have {like.shape[1]}."
        )
    raise CSDError(f"{type(network).__name__} ran on none of the sizes tried; give its `multiple`: {failure}")


def other_channels_taken(network: nn.Module, like: Tensor) -> int | None:
    """Find the number of channels that the network takes, if it fails on those of `like`. It ends in eval mode."""
    present = like.shape[-3]
    for count in (present, *USUAL_CHANNELS):
        image = like.new_zeros(1, *like.shape[1:-3], count, *like.shape[-2:])  # a clip has its frames before these
        if runs_on(network, image):
            return None if count == present else count
    return None


@torch.no_grad()
def runs_on(network: nn.Module, image: Tensor) -> bool:
    try:
        network.eval()(image)
    except Exception:  # the caller already has an error to show
        return False
    return True


def channels_in_words(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"


def run_padded(network: Callable[[Tensor], Tensor], image: Tensor, description: Description) -> Tensor:
    """Run a network on an image of any size, by mirroring that out to a size that it takes and cropping the result."""
    height, width = image.shape[2:]
    padded_height = padded_side(height, SMALLEST_SIDE, description.multiple)
    padded_width = padded_side(width, SMALLEST_SIDE, description.multiple)
    result = network(pad_to(image, padded_height, padded_width))
    return crop_to(result, height, width, description.scale).to(image.dtype)
