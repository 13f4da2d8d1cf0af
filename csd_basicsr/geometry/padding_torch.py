"""Reflection padding for images of any size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from csd_basicsr.geometry.padding import margin


def pad_to(image: Tensor, height: int, width: int, *, is_centred: bool = True) -> Tensor:
    """Reflect an (N, C, H, W) image outwards. If centred, the smaller half of the padding is at the top and left."""
    rows, columns = image.shape[2:]
    if _has_size(image, height, width):
        return image
    top, left = (margin(rows, height), margin(columns, width)) if is_centred else (0, 0)
    # F.pad is the faster, but reflects only once, so it refuses an image that is smaller than its padding.
    if not torch.onnx.is_in_onnx_export() and height < 2 * rows and width < 2 * columns:
        margins = left, width - columns - left, top, height - rows - top
        return F.pad(image, margins, mode="reflect")
    for dim, size, padded, before in ((2, rows, height, top), (3, columns, width, left)):
        period = torch.full((), 2 * size - 2, device=image.device).clamp_min(1)  # a tensor, for ONNX
        phase = (torch.arange(padded, device=image.device) - before) % period
        image = image.index_select(dim, torch.minimum(phase, period - phase))
    return image


def crop_to(image: Tensor, height: int, width: int, scale: int = 1, is_centred: bool = True) -> Tensor:
    """Undo `pad_to` on an image that has since been enlarged by `scale`."""
    if _has_size(image, height * scale, width * scale):
        return image
    for dim, size in ((2, height), (3, width)):
        start = margin(size, image.shape[dim] // scale) * scale if is_centred else 0
        if torch.onnx.is_in_onnx_export():  # which cannot prove that a slice fits
            image = image.index_select(dim, torch.arange(size * scale, device=image.device) + start)
        else:
            image = image.narrow(dim, start, size * scale)
    return image


def _has_size(image: Tensor, height: int, width: int) -> bool:
    """In an export: whatever its size will be."""
    if not torch.onnx.is_in_onnx_export():
        return image.shape[2:] == (height, width)
    from torch.fx.experimental.symbolic_shapes import statically_known_true  # slow to import

    return statically_known_true(image.shape[2] == height) and statically_known_true(image.shape[3] == width)
