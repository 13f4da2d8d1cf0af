"""Where an image lies within its padding. Importing this loads no torch."""

from collections.abc import Sequence
from typing import Any


def rounded_up(side: int, multiple: int) -> int:
    return (side + multiple - 1) // multiple * multiple


def margin(size: int, padded: int) -> int:
    """The padding at the top or left, which is the smaller half."""
    # Not (padded - size) // 2, of which the ONNX exporter makes a negative quotient that it rounds the wrong way.
    return (padded + size) // 2 - size


def padded_place(place: Sequence[Any], size: Sequence[int], padded: Sequence[int]) -> list[Any]:
    """An image's top, left, height and width, as numbers or tensors, once it is padded from `size` to `padded`."""
    axes = list(zip(place[:2], place[2:], size, padded, strict=True))
    moved = [start - extent * margin(before, after) / before for start, extent, before, after in axes]
    return moved + [extent * after / before for _, extent, before, after in axes]
