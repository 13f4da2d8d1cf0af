"""Finding black bars and plain margins, which say nothing of a picture's exposure.

Borders are runs of flat lines at two opposite edges. That they come in pairs tells them from a white or black sky.
"""

from collections.abc import Iterable
from itertools import takewhile
from typing import TYPE_CHECKING

from csd_basicsr.media.pixels import Pixels, colours_of, premultiplied

if TYPE_CHECKING:
    from torch import Tensor

FLATNESS = 0.99  # a line's lowest value over its highest; it leaves room for JPEG in a margin, and none for a clear sky


def within_borders(pixels: Pixels) -> tuple[slice, slice]:
    """Return the rows and the columns of an (H, W, C) array that lie between its borders."""
    return _between_flat_runs(pixels), _between_flat_runs(pixels.swapaxes(0, 1))


def _between_flat_runs(lines: Pixels) -> slice:
    before = _flat_run(lines)
    if 0 < before < len(lines):
        after = _flat_run(lines[::-1])
        if after:
            return slice(before, len(lines) - after)
    return slice(0, len(lines))


def _flat_run(lines: Iterable[Pixels]) -> int:
    """Count the flat lines at the start. It stops at the first other one, so an ordinary photo costs little."""
    return sum(1 for _ in takewhile(_is_flat, lines))


def _is_flat(line: Pixels) -> bool:
    colours = colours_of(line[None])
    if line.shape[1] > colours:
        line = premultiplied(line)
    channels = line.T[:colours].copy()  # NumPy reduces contiguous rows much faster
    return bool((channels.min(axis=1) >= FLATNESS * channels.max(axis=1)).all())


def lines_within_borders(image: Tensor, along: int) -> tuple[Tensor, Tensor]:
    """Do the same for (N, 3, H, W) images, by arithmetic alone, so that it exports to ONNX.

    The lines run `along` an axis, which is 3 for rows and 2 for columns. Return the first line between the borders
    and the number of such lines, each as (N, 1, 1, 1).
    """
    is_flat_channel = image.amin(dim=along) >= FLATNESS * image.amax(dim=along)
    is_busy = 1 - is_flat_channel.float().amin(dim=1)  # (N, lines)
    busy_up_to = is_busy.cumsum(dim=1)
    busy_from = busy_up_to[:, -1:] - busy_up_to + is_busy
    before = (busy_up_to < 0.5).float().sum(dim=1)
    after = (busy_from < 0.5).float().sum(dim=1)

    # There are borders only if there are flat lines at both ends, and a busy one between them.
    has_borders = (before * after * busy_up_to[:, -1]).clamp(max=1)
    first = has_borders * before
    count = is_busy.shape[1] - has_borders * (before + after)
    return first.view(-1, 1, 1, 1), count.view(-1, 1, 1, 1)
