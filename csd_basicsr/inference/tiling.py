"""Cutting a picture into overlapping tiles whose results join without a seam."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from csd_basicsr.geometry.borders import within_borders
from csd_basicsr.geometry.canvas import without_black_canvas
from csd_basicsr.geometry.padding import rounded_up
from csd_basicsr.geometry.thumbnails import THUMBNAIL_SIDE, place_in, thumbnail
from csd_basicsr.media.pixels import Pixels, has_alpha
from csd_basicsr.networks.description import Description

SMALLEST_TILE = 32  # when memory runs out, tiles are halved down to this side
PIXELS_PER_WORKER = 200**2  # fewer are not worth a thread
MOST_TILE_WORKERS = 16  # this bounds the memory

# What a network has read from a thumbnail. It is an array or a tensor, as the engine has it, and torch is not for here.
type NetworkContext = Any
type SteadyContext = Callable[[NetworkContext, Pixels], NetworkContext]  # it takes a frame's context and thumbnail
type Area = tuple[slice, slice]  # rows and columns


class Conditioning(NamedTuple):
    """What a tile needs to know of the whole picture. The first three are keywords of a network's `forward`."""

    context: NetworkContext = None
    thumbnail: Pixels | None = None  # only for a network that lays a map over the picture
    place: tuple[float, ...] | None = None  # the tile's top, left, height and width, as shares of the thumbnail's sides
    gain: float = 1  # on the network's light


class Adjustments(NamedTuple):
    """How the caller wants one picture treated."""

    steady: SteadyContext | None = None  # for a clip's frame: it gives the context to use
    to_srgb: Callable[[Pixels], Pixels] | None = None  # for the thumbnail of a picture that has other primaries
    gain: float = 1  # on the network's light


class Runner(Protocol):
    """The one way to run a tile, whatever the network and the engine."""

    description: Description
    tile: int  # the side of a tile

    def workers(self) -> int:
        """Return how many tiles to run at once."""

    def prepare_to_tile(self) -> None:
        """Settle the overlap and the tile's side, now that a picture is too large for one tile."""

    def read_context(self, thumbnail: Pixels) -> NetworkContext:
        """Return what the network reads from a thumbnail. Call it only if the description has a context."""

    def run(self, tile: Pixels, conditioning: Conditioning, kept: Area, target: Pixels) -> None:
        """Clamp and round the `kept` part of the tile's result into the colour channels of `target`.

        A MemoryError asks for smaller tiles.
        """


class Span(NamedTuple):
    """A tile along one axis: the pixels that it reads, and those of them whose result is kept."""

    read: slice
    kept: slice

    def kept_in_picture(self, scale: int) -> slice:
        """Return where the kept pixels lie in the whole picture's result."""
        return slice(self.kept.start * scale, self.kept.stop * scale)

    def kept_in_tile(self, scale: int) -> slice:
        """Return where the kept pixels lie in the tile's own result."""
        return slice((self.kept.start - self.read.start) * scale, (self.kept.stop - self.read.start) * scale)


def run_in_tiles(runner: Runner, pixels: Pixels, dtype: np.dtype[Any], adjustments: Adjustments) -> Pixels:
    """Return one network's result for (H, W, C) pixels, in `dtype`. An alpha channel is left for the caller to fill."""
    height, width, channels = pixels.shape
    if height * width > runner.tile**2:
        runner.prepare_to_tile()
    description = runner.description
    scale = description.scale
    area = within_borders(pixels) if description.has_map else (slice(0, height), slice(0, width))
    conditioning = _conditioning_for(runner, pixels[area], adjustments)
    result = np.empty((height * scale, width * scale, channels), dtype)
    if has_alpha(result):
        result[..., -1] = 0  # no tile fills it, and whatever the memory held could overflow in a later cast

    def run_tile(rows: Span, columns: Span) -> None:
        read = rows.read, columns.read
        kept = rows.kept_in_tile(scale), columns.kept_in_tile(scale)
        target = result[rows.kept_in_picture(scale), columns.kept_in_picture(scale)]
        runner.run(pixels[read], conditioning._replace(place=place_in(area, read)), kept, target)

    while True:
        side = runner.tile
        workers = min(runner.workers(), math.ceil(height * width / PIXELS_PER_WORKER), MOST_TILE_WORKERS)
        try:
            spans = tiles(height, width, side, description.overlap, description.multiple, workers)
            _run_in_threads(run_tile, spans, workers)
            return result
        except MemoryError:
            smaller_side = min(side, math.isqrt(height * width)) // 2
            if smaller_side < SMALLEST_TILE:
                raise
            runner.tile = smaller_side


def _conditioning_for(runner: Runner, pixels: Pixels, adjustments: Adjustments) -> Conditioning:
    """Have the network read the whole picture once, so that all tiles get the same exposure."""
    if not runner.description.has_context:
        return Conditioning(gain=adjustments.gain)
    small = thumbnail(pixels, THUMBNAIL_SIDE)
    if not adjustments.steady:  # a clip passes through black in its fades
        small = without_black_canvas(small)
    if adjustments.to_srgb:
        small = adjustments.to_srgb(small)
    context = runner.read_context(small)
    if adjustments.steady:
        context = adjustments.steady(context, small)
    return Conditioning(context, thumbnail=small if runner.description.has_map else None, gain=adjustments.gain)


def _run_in_threads(run_tile: Callable[[Span, Span], None], spans: list[tuple[Span, Span]], workers: int) -> None:
    """Run every tile. The caller's thread is one of the workers, as it is awake already."""
    waiting = iter(spans)

    def work() -> None:
        try:
            for rows, columns in waiting:
                run_tile(rows, columns)
        finally:
            deque(waiting, maxlen=0)  # this discards the rest, so that an error or Ctrl-C stops the others too

    with ThreadPoolExecutor(workers) as pool:
        others = [pool.submit(work) for _ in range(workers - 1)]
        work()
    for other in others:
        other.result()


def tiles(height: int, width: int, side: int, overlap: int, multiple: int, workers: int = 1) -> list[tuple[Span, Span]]:
    """Return the rows and columns of each tile, in the grid that reads the fewest pixels.

    A tile keeps at most about `side` squared pixels, and the tiles share out evenly between the workers.
    `overlap` and `multiple` are those of the network's `Description`.
    """
    fewest_tiles = math.ceil(rounded_up(height, multiple) * rounded_up(width, multiple) / side**2)

    def columns_for(rows: int) -> int:
        column_multiple = workers // math.gcd(rows, workers)  # so that rows * columns is a multiple of the workers
        return rounded_up(math.ceil(fewest_tiles / rows), column_multiple)

    def pixels_read(rows: int) -> int:
        read_height = height + 2 * overlap * (rows - 1)
        read_width = width + 2 * overlap * (columns_for(rows) - 1)
        return read_height * read_width

    most_rows = min(max(fewest_tiles, workers), height)
    rows = min(range(1, most_rows + 1), key=pixels_read)
    row_spans = _spans(height, rows, overlap, multiple)
    column_spans = _spans(width, columns_for(rows), overlap, multiple)
    return list(product(row_spans, column_spans))


def _spans(length: int, count: int, overlap: int, multiple: int) -> list[Span]:
    """Cut one axis into at most `count` spans.

    Each starts at a multiple, and its length leaves the same remainder as the picture's. So a network pads and pools
    a tile on the same grid as it would the whole picture.
    """
    margin = rounded_up(overlap, multiple)
    remainder = length % multiple
    # The outer two keep a margin more, so that all read as much and can reuse each other's memory.
    inner_length = math.ceil((length - 2 * margin) / count)
    step = rounded_up(max(inner_length, 1), multiple)
    edges = [0, *range(margin + step, length - margin, step), length]
    spans = []
    for start, stop in pairwise(edges):
        read = slice(max(start - margin, 0), min(stop + margin + remainder, length))
        spans.append(Span(read, kept=slice(start, stop)))
    return spans
