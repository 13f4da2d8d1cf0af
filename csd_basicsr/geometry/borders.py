"""Black bars and plain margins, which say nothing of a picture's exposure."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from csd_basicsr.media.pixels import Pixels, colours_of, premultiplied

FLATNESS = 0.99  # leaves room for JPEG in a white margin, and none for a clear sky


def is_flat(lowest: Any, highest: Any) -> Any:
    """Whether a line with these extremes, in arrays or tensors, is of one colour."""
    return lowest >= FLATNESS * highest


def within_borders(pixels: Pixels) -> tuple[slice, slice]:
    """The picture's rows and columns. Borders come in opposite pairs, which tells them from a white or black sky."""
    return _within(pixels), _within(pixels.swapaxes(0, 1))


def _within(lines: Pixels) -> slice:
    before = _flat_run(lines)
    after = _flat_run(lines[::-1]) if 0 < before < len(lines) else 0
    return slice(before, len(lines) - after) if after else slice(0, len(lines))


def _flat_run(lines: Iterable[Pixels]) -> int:
    return sum(1 for _ in takewhile(_is_flat_line, lines))


def _is_flat_line(line: Pixels) -> bool:
    colours = colours_of(line[None])
    channels = (line if line.shape[1] == colours else premultiplied(line)).T[:colours].copy()
    return bool(is_flat(channels.min(axis=1), channels.max(axis=1)).all())
