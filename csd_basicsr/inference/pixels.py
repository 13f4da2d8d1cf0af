"""Between (H, W, C) arrays and the tensors that networks take."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.exposure import THUMBNAIL_SIDE, cell_shares
from csd_basicsr.networks.guidance import to_grey

Pixels = NDArray[Any]

OVERSHOOT = 0.5  # resampling leaves floats a little outside 0..1; more means another scale
STRIP_PIXELS, GPU_STRIP_PIXELS = 2**17, 2**22  # a CPU wants them in its cache, and a GPU wants few


def check_pixels(pixels: Pixels) -> None:
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size:
        raise CSDError(f"Expected a picture of shape (H, W), or (H, W, C) with 1 to 4 channels, got {pixels.shape}.")
    if pixels.dtype.kind != "f" and pixels.dtype.type not in (np.uint8, np.uint16):
        raise CSDError(f"Expected uint8, uint16 or float pixels, got {pixels.dtype}.")
    if pixels.dtype.kind == "f" and not -OVERSHOOT <= pixels.min() <= pixels.max() <= 1 + OVERSHOOT:
        raise CSDError(f"Float pixels must lie in 0..1, but these run from {pixels.min()} to {pixels.max()}.")


def white_of(pixels: Pixels) -> int:
    return 1 if pixels.dtype.kind == "f" else int(np.iinfo(pixels.dtype).max)


def colours_of(pixels: Pixels) -> int:
    """How many of the channels are not alpha."""
    return 1 if pixels.shape[2] < 3 else 3


def _uploaded(pixels: Pixels, device: torch.device) -> Tensor:
    """A copy. Bytes travel as they are, and other types as float32, which every device has."""
    values = torch.from_numpy(np.array(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32, order="C"))
    return (values.clamp_(0, 1) if pixels.dtype.kind == "f" else values).to(device)


def to_rgb(pixels: Pixels, device: torch.device) -> Tensor:
    """(H, W, C) -> (1, 3, H, W) in 0..1."""
    planes = _uploaded(pixels, device).permute(2, 0, 1)[: colours_of(pixels)]
    return planes.to(torch.float32, memory_format=torch.contiguous_format).div_(white_of(pixels)).expand(1, 3, -1, -1)


def store(rgb: Tensor, pixels: Pixels) -> None:
    """Clamp and round a (1, 3, H, W) result into `pixels`. Alpha is left as it is."""
    white, target = white_of(pixels), torch.from_numpy(pixels)
    rounding = rgb.new_full((), 0 if target.is_floating_point() else 0.5)  # a cast cuts the fraction off
    planes = rounding.add(rgb if colours_of(pixels) == 3 else to_grey(rgb), alpha=white).clamp_(0, white)
    if planes.sum().isnan():
        raise CSDError("The network's result is not finite, so its weights are broken.")
    if target.dtype == torch.uint8 and not planes.is_cpu:
        planes = planes.byte()  # a quarter as much to fetch
    for channel, plane in enumerate(planes[0].cpu()):
        target[..., channel] = plane


def thumbnail_of(pixels: Pixels, device: torch.device) -> Tensor:
    """The RGB thumbnail, made strip by strip. What is transparent counts as the mean of what is not."""
    height, width, channels = pixels.shape
    colours, white = colours_of(pixels), white_of(pixels)
    bands = torch.zeros(THUMBNAIL_SIDE, width * channels, device=device)
    shares = cell_shares(height, bands) / white
    rows = max((STRIP_PIXELS if bands.is_cpu else GPU_STRIP_PIXELS) // width, 1)
    for top in range(0, height, rows):
        strip = _uploaded(pixels[top : top + rows], device).float()
        if channels > colours:
            strip[..., :colours] *= strip[..., colours:] / white
        touched = slice(top * THUMBNAIL_SIDE // height, math.ceil((top + rows) * THUMBNAIL_SIDE / height))
        bands[touched].addmm_(shares[touched, top : top + rows], strip.flatten(1))
    total = bands.view(1, -1, width, channels).permute(0, 3, 1, 2).contiguous() @ cell_shares(width, bands).T
    if channels > colours:
        total, opacity = total.split(colours, dim=1)
        total = total + (1 - opacity) * total.sum(dim=(2, 3), keepdim=True) / opacity.sum().clamp_min(1e-6)
    return total.expand(1, 3, -1, -1)
