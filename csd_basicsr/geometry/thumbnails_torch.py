"""`media`'s thumbnail and borders as tensor operations, for a network that is called directly or exported."""

from typing import NamedTuple

import torch
from torch import Tensor

from csd_basicsr.autocast import without_autocast
from csd_basicsr.geometry.borders import is_flat
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE


class View(NamedTuple):
    """A whole photo without its borders, and where an image lies in it."""

    thumbnail: Tensor  # (N, 3, 48, 48)
    place: Tensor  # (N, 4): the image's top, left, height and width, as shares of the thumbnail's sides


def to_thumbnail(image: Tensor) -> Tensor:
    """The mean of each cell: (..., H, W) -> (..., 48, 48)."""
    height, width = image.shape[-2:]
    with without_autocast(image):  # bf16 would merge neighbouring grey levels
        return _cell_shares(height, 0, height, image) @ image @ _cell_shares(width, 0, width, image).mT


def view_of(image: Tensor) -> View:
    """Of (N, 3, H, W) images that are whole photos."""
    height, width = image.shape[2:]
    (top, rows), (left, columns) = (_within_borders(image.detach(), along) for along in (3, 2))
    with without_autocast(image):
        thumbnail = _cell_shares(height, top, rows, image) @ image @ _cell_shares(width, left, columns, image).mT
    return View(thumbnail, torch.cat([-top / rows, -left / columns, height / rows, width / columns], dim=1).flatten(1))


def _within_borders(image: Tensor, along: int) -> tuple[Tensor, Tensor]:
    """The first of the lines between two borders, and their number, each (N, 1, 1, 1)."""
    busy = 1 - is_flat(image.amin(dim=along), image.amax(dim=along)).float().amin(dim=1)
    so_far = busy.cumsum(dim=1)
    before, after = ((count < 0.5).float().sum(dim=1) for count in (so_far, so_far[:, -1:] - so_far + busy))
    has_borders = (before * after * so_far[:, -1]).clamp(max=1)
    return (has_borders * before).view(-1, 1, 1, 1), (busy.shape[1] - has_borders * (before + after)).view(-1, 1, 1, 1)


def _cell_shares(length: int, first: Tensor | int, count: Tensor | int, like: Tensor) -> Tensor:
    """(..., 48, length): how much each pixel of a row or column counts towards the cells of `count` from `first` on."""
    pixel_edges = (torch.arange(length + 1, device=like.device) - first) * THUMBNAIL_SIDE
    cell_starts = torch.arange(THUMBNAIL_SIDE, device=like.device)[:, None] * count
    covered = ((pixel_edges - cell_starts).to(like.dtype) / count).clamp(0, 1)
    return covered[..., 1:] - covered[..., :-1]
