"""Between (H, W, C) arrays and the tensors that networks take."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from csd_basicsr.errors import CSDError
from csd_basicsr.networks.exposure import cell_shares, to_thumbnail
from csd_basicsr.networks.guidance import to_grey

Pixels = NDArray[Any]

OVERSHOOT = 0.5  # resampling leaves floats a little outside 0..1; more means another scale
STRIP_PIXELS = 2**18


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


def to_planes(pixels: Pixels, device: torch.device) -> Tensor:
    """(H, W, C) -> (1, C, H, W) in 0..1."""
    planes = torch.from_numpy(np.array(pixels.transpose(2, 0, 1), np.float32, order="C")).to(device)[None]
    return planes.clamp_(0, 1) if pixels.dtype.kind == "f" else planes.div_(white_of(pixels))


def to_rgb(pixels: Pixels, device: torch.device) -> Tensor:
    return to_planes(pixels[..., : colours_of(pixels)], device).expand(1, 3, -1, -1)


def store(rgb: Tensor, pixels: Pixels) -> None:
    """Clamp and round a (1, 3, H, W) result into the colour channels of `pixels`."""
    planes = (rgb if colours_of(pixels) == 3 else to_grey(rgb)).clamp(0, 1)
    if not planes.sum().isfinite():
        raise CSDError("The network's result is not finite, so its weights are broken.")
    if pixels.dtype.kind != "f":
        planes.mul_(white_of(pixels)).round_()
    for channel, plane in enumerate(planes[0].cpu().numpy()):
        pixels[..., channel] = plane


def thumbnail_of(pixels: Pixels, device: torch.device) -> Tensor:
    """The RGB thumbnail, made strip by strip. What is transparent counts as the mean of what is not."""
    height, width, channels = pixels.shape
    colours, rows = colours_of(pixels), max(STRIP_PIXELS // width, 1)
    shares, total = cell_shares(height, torch.empty(0, device=device)), torch.zeros((), device=device)
    for top in range(0, height, rows):
        planes = to_planes(pixels[top : top + rows], device)
        if channels > colours:
            planes[:, :colours] *= planes[:, colours:]
        total = total + to_thumbnail(planes, shares[:, top : top + rows])
    if channels > colours:
        total, opacity = total.split(colours, dim=1)
        total = total + (1 - opacity) * total.sum(dim=(2, 3), keepdim=True) / opacity.sum().clamp_min(1e-6)
    return total.expand(1, 3, -1, -1)
