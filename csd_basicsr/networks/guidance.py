"""What the illumination network reads: the grey image and a guidance map made from it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def to_grey(image: Tensor) -> Tensor:
    """grey = 0.299 R + 0.587 G + 0.114 B, the luma of BT.601: (N, 3, H, W) -> (N, 1, H, W)."""
    red, green, blue = image.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def brightest_channel(image: Tensor) -> Tensor:
    """p = max(R, G, B), within 0..1: (N, 3, H, W) -> (N, 1, H, W)."""
    red, green, blue = image.split(1, dim=1)
    return red.maximum(green).maximum(blue).clamp(0, 1)


def block_maximum(grey: Tensor) -> Tensor:
    """M: the maximum over each pixel's 2x2 block, which extends down and to the right."""
    padded = F.pad(grey, (0, 1, 0, 1), mode="replicate")
    rows = padded[:, :, :-1].maximum(padded[:, :, 1:])
    return rows[..., :-1].maximum(rows[..., 1:])


def difference(grey: Tensor) -> Tensor:
    """The paper's map, M - grey: (N, 1, H, W) -> (N, 1, H, W)."""
    return block_maximum(grey) - grey


def max_edge(grey: Tensor) -> Tensor:
    """The map in the authors' code, M + the mean of |neighbour - grey| over the four neighbours."""
    framed = F.pad(grey, (1, 1, 1, 1))
    neighbours = [framed[..., :-2, 1:-1], framed[..., 2:, 1:-1], framed[..., 1:-1, :-2], framed[..., 1:-1, 2:]]
    return block_maximum(grey) + (torch.stack(neighbours) - grey).abs().mean(dim=0)


GUIDANCE: dict[str, Callable[[Tensor], Tensor] | None] = {"difference": difference, "max_edge": max_edge, "none": None}
