"""The same thumbnail in tensor operations, for a network that is called directly or exported."""

from typing import NamedTuple

import torch
from torch import Tensor

from csd_basicsr.autocast import without_autocast
from csd_basicsr.geometry.borders import lines_within_borders
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE


class View(NamedTuple):
    """A whole photo without its borders, and where an image lies in it."""

    thumbnail: Tensor  # (N, 3, 48, 48)
    place: Tensor  # (N, 4): the image's top, left, height and width, as shares of the thumbnail's sides


def to_thumbnail(image: Tensor) -> Tensor:
    """Return the mean of each cell: (..., H, W) -> (..., 48, 48)."""
    height, width = image.shape[-2:]
    return _cell_means(image, 0, height, 0, width)


def view_of(image: Tensor) -> View:
    """Return the view of (N, 3, H, W) images that are whole photos, and so only reach past it by their borders."""
    height, width = image.shape[2:]
    top, rows = lines_within_borders(image.detach(), along=3)
    left, columns = lines_within_borders(image.detach(), along=2)
    place = torch.cat([-top / rows, -left / columns, height / rows, width / columns], dim=1)
    return View(_cell_means(image, top, rows, left, columns), place.flatten(1))


def _cell_means(
    image: Tensor, top: Tensor | int, rows: Tensor | int, left: Tensor | int, columns: Tensor | int
) -> Tensor:
    """Return the thumbnail of a rectangle in the image, as a product with one matrix on either side."""
    height, width = image.shape[-2:]
    with without_autocast(image):  # bf16 would merge neighbouring grey levels
        row_shares = _cell_shares(height, top, rows, image)
        column_shares = _cell_shares(width, left, columns, image)
        return row_shares @ image @ column_shares.mT


def _cell_shares(length: int, first: Tensor | int, count: Tensor | int, like: Tensor) -> Tensor:
    """Return how much each of `length` pixels counts for each cell, as (..., 48, length).

    The cells cover `count` pixels, from the `first` on.
    """
    # Both are measured in 48ths of a pixel, where they are whole numbers.
    pixel_edges = (torch.arange(length + 1, device=like.device) - first) * THUMBNAIL_SIDE
    cell_starts = torch.arange(THUMBNAIL_SIDE, device=like.device)[:, None] * count
    covered_before_edge = ((pixel_edges - cell_starts).to(like.dtype) / count).clamp(0, 1)
    return covered_before_edge[..., 1:] - covered_before_edge[..., :-1]
