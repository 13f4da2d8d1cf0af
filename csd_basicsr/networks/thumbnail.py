"""`media.pixels.thumbnail` as tensor operations, for a network that is called directly or exported."""

import torch
from torch import Tensor

from csd_basicsr.networks.description import THUMBNAIL_SIDE
from csd_basicsr.networks.layers import without_autocast


def to_thumbnail(image: Tensor) -> Tensor:
    """The mean of each cell: (..., H, W) -> (..., 48, 48)."""
    with without_autocast(image):  # bf16 would merge neighbouring grey levels
        return _cell_shares(image.shape[-2], image) @ image @ _cell_shares(image.shape[-1], image).T


def _cell_shares(length: int, like: Tensor) -> Tensor:
    """(48, length): how much each pixel of a row or column counts towards each cell."""
    pixel_edges = torch.arange(length + 1, device=like.device) * THUMBNAIL_SIDE
    cell_starts = torch.arange(THUMBNAIL_SIDE, device=like.device)[:, None] * length
    covered = ((pixel_edges - cell_starts).to(like.dtype) / length).clamp(0, 1)
    return covered[:, 1:] - covered[:, :-1]
