"""The paper's illumination guidance, and the one-channel images that it is made from."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def to_grey(image: Tensor) -> Tensor:
    """Return the luma of BT.601: (N, 3, H, W) -> (N, 1, H, W)."""
    red, green, blue = image.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def brightest_channel(image: Tensor) -> Tensor:
    """Return max(R, G, B), within 0..1: (N, 3, H, W) -> (N, 1, H, W)."""
    red, green, blue = image.split(1, dim=1)
    return red.maximum(green).maximum(blue).clamp(0, 1)


def block_maximum(grey: Tensor) -> Tensor:
    """Return M, the maximum over each pixel's 2x2 block, which extends down and to the right."""
    padded = F.pad(grey, (0, 1, 0, 1), mode="replicate")
    rows = padded[:, :, :-1].maximum(padded[:, :, 1:])
    return rows[..., :-1].maximum(rows[..., 1:])


def difference(grey: Tensor) -> Tensor:
    """Return the paper's guidance map, M - grey: (N, 1, H, W) -> (N, 1, H, W)."""
    return block_maximum(grey) - grey


def max_edge(grey: Tensor) -> Tensor:
    """Return the guidance map of the authors' code: M plus the mean of |neighbour - grey| over four neighbours."""
    framed = F.pad(grey, (1, 1, 1, 1))  # a neighbour outside the image counts as black
    above = framed[..., :-2, 1:-1]
    below = framed[..., 2:, 1:-1]
    left = framed[..., 1:-1, :-2]
    right = framed[..., 1:-1, 2:]
    edges = (torch.stack([above, below, left, right]) - grey).abs().mean(dim=0)
    return block_maximum(grey) + edges


def no_guidance(grey: Tensor) -> None:
    """Return no map, for the ablation in which IENet reads the grey image alone."""


GUIDANCE: dict[str, Callable[[Tensor], Tensor | None]] = {
    "difference": difference,
    "max_edge": max_edge,
    "none": no_guidance,
}
