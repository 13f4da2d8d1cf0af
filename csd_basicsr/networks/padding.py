"""Reflection padding for images of any size."""

import torch
from torch import Tensor


def pad_to(image: Tensor, height: int, width: int) -> Tensor:
    """Reflect an (N, C, H, W) image outwards. The smaller half of the padding goes to the top and left."""
    for dim, padded in ((2, height), (3, width)):
        size = image.shape[dim]
        if padded != size:
            # F.pad reflects only once, so it refuses an image that is smaller than its padding.
            period = max(2 * size - 2, 1)
            phase = (torch.arange(padded, device=image.device) - (padded - size) // 2) % period
            image = image.index_select(dim, torch.minimum(phase, period - phase))
    return image


def crop_to(image: Tensor, height: int, width: int, scale: int = 1) -> Tensor:
    """Undo `pad_to` on an image that has since been enlarged by `scale`."""
    for dim, size in ((2, height), (3, width)):
        image = image.narrow(dim, (image.shape[dim] // scale - size) // 2 * scale, size * scale)
    return image
