"""What inference needs to know of a model, whatever runs it. Importing this loads no torch."""

from typing import NamedTuple


class Description(NamedTuple):
    """The defaults are guesses, for a network that does not describe itself."""

    scale: int = 1  # the result's sides over the input's
    multiple: int = 1  # the network pads each side to a multiple of this
    overlap: int = 64  # a pixel of the result depends on no pixel farther away, except through the context
    tile: int = 640  # the side of the pieces that run fastest on a CPU
    has_context: bool = False  # whether it reads a thumbnail of the whole photo
    has_map: bool = False  # whether it also lays a map over the photo, within its borders, and so needs a tile's place
    has_light: bool = False  # whether it has `brighter(result, gain)`
    border: int = 0  # it starts by mirroring so many pixels around the picture, and more up to `multiple`
