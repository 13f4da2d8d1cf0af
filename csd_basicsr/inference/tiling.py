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
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.networks.description import Description

SMALLEST_TILE = 32  # that is tried when memory runs out
SMALLEST_SHARE, MOST_WORKERS = 200**2, 16  # the pixels that are worth a thread, and a bound on the memory
Steady = Callable[[Any, Pixels], Any]  # from a frame's context and thumbnail to the context to use


class Whole(NamedTuple):
    """What a tile is told of the whole picture: the keywords of a network's `forward`, and a gain on its light."""

    context: Any = None
    thumbnail: Pixels | None = None
    place: tuple[float, ...] | None = None
    gain: float = 1


class Runner(Protocol):
    """The one way to run a tile, whatever the network and the engine."""

    description: Description
    tile: int

    def workers(self) -> int:
        """How many tiles to run at once."""

    def prepare_to_tile(self) -> None:
        """Settle the overlap and the tile's side, now that a picture is too large for one tile."""

    def read_context(self, thumbnail: Pixels) -> Any:
        """An array or tensor, if the description says that there is a context."""

    def run(self, tile: Pixels, whole: Whole, kept: tuple[slice, slice], target: Pixels) -> None:
        """Clamp and round the `kept` rows and columns of the tile's result into `target`, but for its alpha.

        A MemoryError asks for smaller tiles.
        """


class Treatment(NamedTuple):
    """What differs from one picture to the next."""

    steady: Steady | None = None
    as_seen: Callable[[Pixels], Pixels] | None = None  # from the picture's thumbnail to the one to judge
    gain: float = 1


def run_in_tiles(runner: Runner, pixels: Pixels, dtype: np.dtype[Any], treatment: Treatment) -> Pixels:
    """(H, W, C) -> the same, perhaps enlarged, of type `dtype`. An alpha channel is left for the caller to fill."""
    height, width, channels = pixels.shape
    if height * width > runner.tile**2:
        runner.prepare_to_tile()
    model, whole = runner.description, Whole()
    steady, as_seen, gain = treatment
    area = within_borders(pixels) if model.has_map else (slice(0, height), slice(0, width))
    if model.has_context:
        small = thumbnail(pixels[area], THUMBNAIL_SIDE)
        if not steady:  # a clip passes through black in its fades
            small = without_black_canvas(small)
        context = runner.read_context(small := as_seen(small) if as_seen else small)
        whole = Whole(steady(context, small) if steady else context, small if model.has_map else None)
    result = np.empty((height * model.scale, width * model.scale, channels), dtype)

    def run(rows: Span, columns: Span) -> None:
        kept = rows.in_tile(model.scale), columns.in_tile(model.scale)
        target = result[rows.in_picture(model.scale), columns.in_picture(model.scale)]
        read = rows.read, columns.read
        runner.run(pixels[read], whole._replace(place=place_in(area, read), gain=gain), kept, target)

    while True:
        side, workers = runner.tile, min(runner.workers(), math.ceil(height * width / SMALLEST_SHARE), MOST_WORKERS)
        try:
            _side_by_side(run, tiles(height, width, side, model.overlap, model.multiple, workers), workers)
            return result
        except MemoryError:
            if (smaller := min(side, math.isqrt(height * width)) // 2) < SMALLEST_TILE:
                raise
            runner.tile = smaller


def _side_by_side(run: Callable[..., None], pieces: list[Any], workers: int) -> None:
    """The caller's thread is one of the workers, as it is awake already."""
    waiting = iter(pieces)

    def work() -> None:
        try:
            for piece in waiting:
                run(*piece)
        finally:
            deque(waiting, maxlen=0)  # so that an error or Ctrl-C stops the others too

    with ThreadPoolExecutor(workers) as pool:
        others = [pool.submit(work) for _ in range(workers - 1)]
        work()
    for other in others:
        other.result()


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those of them that it answers for."""

    read: slice
    kept: slice

    def in_picture(self, scale: int) -> slice:
        return slice(self.kept.start * scale, self.kept.stop * scale)

    def in_tile(self, scale: int) -> slice:
        return slice((self.kept.start - self.read.start) * scale, (self.kept.stop - self.read.start) * scale)


def tiles(height: int, width: int, side: int, overlap: int, multiple: int, workers: int = 1) -> list[tuple[Span, Span]]:
    """The rows and columns that overlap least, of tiles that each answer for at most about `side` squared pixels."""
    count = math.ceil(rounded_up(height, multiple) * rounded_up(width, multiple) / side**2)
    grids = (  # with as many tiles for each worker
        (rows, rounded_up(math.ceil(count / rows), workers // math.gcd(rows, workers)))
        for rows in range(1, min(max(count, workers), height) + 1)
    )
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
