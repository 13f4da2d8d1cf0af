"""Cutting a picture into overlapping tiles whose results join without a seam."""

import math
from itertools import pairwise, product
from typing import NamedTuple

from csd_basicsr.networks.padding import rounded_up


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those of them that it answers for."""

    read: slice
    kept: slice

    def in_picture(self, scale: int) -> slice:
        return slice(self.kept.start * scale, self.kept.stop * scale)

    def in_tile(self, scale: int) -> slice:
        return slice((self.kept.start - self.read.start) * scale, (self.kept.stop - self.read.start) * scale)


def tiles(height: int, width: int, side: int, reach: int, multiple: int) -> list[tuple[Span, Span]]:
    """The rows and columns that overlap least, of tiles that each answer for at most about `side` squared pixels."""
    count = math.ceil(rounded_up(height, multiple) * rounded_up(width, multiple) / side**2)
    grids = ((rows, math.ceil(count / rows)) for rows in range(1, min(count, height) + 1))
    rows, columns = min(
        grids, key=lambda grid: (height + 2 * reach * (grid[0] - 1)) * (width + 2 * reach * (grid[1] - 1))
    )
    return list(product(_spans(height, rows, reach, multiple), _spans(width, columns, reach, multiple)))


def _spans(length: int, count: int, reach: int, multiple: int) -> list[Span]:
    """Each starts at a multiple and has the picture's remainder, so a network pads and pools it on the same grid."""
    margin = rounded_up(reach, multiple)
    # The outer two answer for more, so that all read as much and can reuse each other's memory.
    step = rounded_up(max(math.ceil((length - 2 * margin) / count), 1), multiple)
    edges = [0, *range(margin + step, length - margin, step), length]
    return [
        Span(slice(max(start - margin, 0), min(stop + margin + length % multiple, length)), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
