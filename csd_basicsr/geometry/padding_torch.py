"""Mirroring tensors of any size outwards, and cropping them back, in ways that also export to ONNX."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from csd_basicsr.geometry.padding import margin, rounded_up

ROWS = 2
COLUMNS = 3


def padded_side(side: int, minimum: int, multiple: int) -> int:
    """Return the smallest multiple that is at least `side` and at least `minimum`."""
    at_least = torch.sym_max(side, minimum)  # during an export the side is a symbol, which `max` cannot compare
    return rounded_up(cast(int, at_least), multiple)


def pad_to(image: Tensor, height: int, width: int, *, is_centred: bool = True) -> Tensor:
    """Mirror an (N, C, H, W) image outwards: on all sides if `is_centred`, and else at the bottom and the right."""
    if _has_size(image, height, width):
        return image
    rows, columns = image.shape[2:]
    top = margin(rows, height) if is_centred else 0
    left = margin(columns, width) if is_centred else 0

    # F.pad is the faster, but reflects only once, so it refuses an image that is smaller than its padding.
    if not torch.onnx.is_in_onnx_export() and height < 2 * rows and width < 2 * columns:
        return F.pad(image, (left, width - columns - left, top, height - rows - top), mode="reflect")
    image = _mirror_by_index(image, ROWS, height, top)
    return _mirror_by_index(image, COLUMNS, width, left)


def crop_to(image: Tensor, height: int, width: int, scale: int = 1, is_centred: bool = True) -> Tensor:
    """Undo `pad_to` on an image that has since been enlarged by `scale`."""
    if _has_size(image, height * scale, width * scale):
        return image
    for axis, size in ((ROWS, height), (COLUMNS, width)):
        padded = image.shape[axis] // scale
        start = margin(size, padded) * scale if is_centred else 0
        if torch.onnx.is_in_onnx_export():  # the exporter cannot prove that a slice fits
            image = image.index_select(axis, torch.arange(size * scale, device=image.device) + start)
        else:
            image = image.narrow(axis, start, size * scale)
    return image


def _mirror_by_index(image: Tensor, axis: int, padded: int, before: int) -> Tensor:
    """Pad one axis by walking back and forth over its pixels, as often as it takes."""
    period = torch.full((), 2 * image.shape[axis] - 2, device=image.device).clamp_min(1)  # a tensor, for ONNX
    phase = (torch.arange(padded, device=image.device) - before) % period
    return image.index_select(axis, torch.minimum(phase, period - phase))


def _has_size(image: Tensor, height: int, width: int) -> bool:
    """Say whether the image has this size. During an export, that must hold for every size that the input can have."""
    if not torch.onnx.is_in_onnx_export():
        return image.shape[2:] == (height, width)
    from torch.fx.experimental.symbolic_shapes import statically_known_true  # slow to import

    return statically_known_true(image.shape[2] == height) and statically_known_true(image.shape[3] == width)
