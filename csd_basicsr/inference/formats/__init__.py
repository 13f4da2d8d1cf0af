"""Photo files. Each module reads one family of formats into a `Photo`, and writes one back."""

from importlib import import_module
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError

SIGNATURES = {b"II*\0": "tiff", b"MM\0*": "tiff", b"II+\0": "tiff", b"MM\0+": "tiff", b"\x89PNG": "png"}


def codec_of(path: Path) -> Any:
    """The module for a file, by its content: phones and browsers often save under another format's extension."""
    with path.open("rb") as file:
        head = file.read(12)
    if head[4:] == b"ftypcrx " or head[8:11] == b"CR\x02":
        raise CSDError("it is camera RAW; develop it into a TIFF or JPEG first")
    name = "heif" if head[4:8] == b"ftyp" else SIGNATURES.get(head[:4], "pillow")
    return import_module(f"{__name__}.{name}")
