"""Cutting a picture into overlapping tiles whose results join without a seam."""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from csd_basicsr.media.pixels import Pixels, thumbnail
from csd_basicsr.networks.description import THUMBNAIL_SIDE, Description, rounded_up

SMALLEST_TILE = 32  # that is tried when memory runs out
Steady = Callable[[Any, Pixels], Any]  # from a frame's context and thumbnail to the context to use


class Runner(Protocol):
    """The one way to run a tile, whatever the network and the engine."""

    description: Description
    tile: int

    def read_context(self, thumbnail: Pixels) -> Any:
        """An array or tensor, if the description says that there is a context."""

    def run(self, tile: Pixels, context: Any, kept: tuple[slice, slice], target: Pixels) -> None:
        """Clamp and round the `kept` rows and columns of the tile's result into `target`, but for its alpha.

        A MemoryError asks for smaller tiles.
        """


def run_in_tiles(runner: Runner, pixels: Pixels, dtype: np.dtype[Any], steady: Steady | None = None) -> Pixels:
    """(H, W, C) -> the same, perhaps enlarged, of type `dtype`. An alpha channel is left for the caller to fill."""
    (height, width, channels), model, context = pixels.shape, runner.description, None
    if model.has_context:
        context = runner.read_context(whole := thumbnail(pixels, THUMBNAIL_SIDE))
        context = steady(context, whole) if steady else context
    result = np.empty((height * model.scale, width * model.scale, channels), dtype)
    while True:
        side = runner.tile
        try:
            for rows, columns in tiles(height, width, side, model.overlap, model.multiple):
                kept = rows.in_tile(model.scale), columns.in_tile(model.scale)
                target = result[rows.in_picture(model.scale), columns.in_picture(model.scale)]
                runner.run(pixels[rows.read, columns.read], context, kept, target)
            return result
        except MemoryError:
            if (smaller := min(side, math.isqrt(height * width)) // 2) < SMALLEST_TILE:
                raise
            runner.tile = smaller


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those of them that it answers for."""

    read: slice
    kept: slice

    def in_picture(self, scale: int) -> slice:
        return slice(self.kept.start * scale, self.kept.stop * scale)

    def in_tile(self, scale: int) -> slice:
        return slice((self.kept.start - self.read.start) * scale, (self.kept.stop - self.read.start) * scale)


def tiles(height: int, width: int, side: int, overlap: int, multiple: int) -> list[tuple[Span, Span]]:
    """The rows and columns that overlap least, of tiles that each answer for at most about `side` squared pixels."""
    count = math.ceil(rounded_up(height, multiple) * rounded_up(width, multiple) / side**2)
    grids = ((rows, math.ceil(count / rows)) for rows in range(1, min(count, height) + 1))
    rows, columns = min(
        grids, key=lambda grid: (height + 2 * overlap * (grid[0] - 1)) * (width + 2 * overlap * (grid[1] - 1))
    )
    return list(product(_spans(height, rows, overlap, multiple), _spans(width, columns, overlap, multiple)))


def _spans(length: int, count: int, overlap: int, multiple: int) -> list[Span]:
    """Each starts at a multiple and has the picture's remainder, so a network pads and pools it on the same grid."""
    margin = rounded_up(overlap, multiple)
    # The outer two answer for more, so that all read as much and can reuse each other's memory.
    step = rounded_up(max(math.ceil((length - 2 * margin) / count), 1), multiple)
    edges = [0, *range(margin + step, length - margin, step), length]
    return [
        Span(slice(max(start - margin, 0), min(stop + margin + length % multiple, length)), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
