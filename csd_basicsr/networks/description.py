"""What inference needs to know of a network, whichever engine runs it. Importing this loads no torch."""

from typing import NamedTuple


class Description(NamedTuple):
    """How a network may be padded and tiled. The defaults are for one that does not describe itself."""

    scale: int = 1  # the result's sides over the input's
    multiple: int = 1  # the network pads each side to a multiple of this
    overlap: int = 64  # a pixel of the result depends on no pixel farther away, except through the context
    tile: int = 640  # the side of the tiles that run fastest on a CPU
    has_context: bool = False  # whether it reads a thumbnail of the whole photo, with `read_context`
    has_map: bool = False  # whether it lays a map over the whole photo, and so must know where a tile lies in that
    has_light: bool = False  # whether it has `brighter(result, gain)`
    border: int = 0  # it starts by mirroring so many pixels around the picture, and more up to `multiple`
