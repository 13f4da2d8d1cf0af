"""Editing EXIF in place. Writing it anew would move cameras' maker notes, and fail on their many oddly typed tags.

EXIF is laid out as a TIFF file. A directory is a count, that many entries, and a pointer to the next directory.
An entry is a tag, a type, a count, and a value or a pointer to one.
"""

import struct
from contextlib import suppress
from typing import NamedTuple

from PIL.ExifTags import IFD, Base

PREFIX = b"Exif\0\0"
UPRIGHT = 1  # the orientation that needs no turning

FIRST_POINTER_AT = 4
ENTRY_COUNT_SIZE = 2
ENTRY_SIZE = 12
TYPE_AT = 2  # within an entry
VALUE_AT = 8
SHORT_TYPE = 3


class Directory(NamedTuple):
    """Where the parts of one directory lie in the EXIF."""

    entry_at: dict[int, int]  # by tag
    next_pointer_at: int


def reoriented(exif: bytes, new_orientation: int = UPRIGHT) -> tuple[bytes, int]:
    """Return the EXIF for pixels that are stored in another orientation, and the orientation that it had.

    The preview is unlinked as well, since it shows the dark photo.
    """
    data = bytearray(exif.removeprefix(PREFIX))
    old_orientation = UPRIGHT
    with suppress(struct.error):  # what is damaged stays as it is; the picture is still good
        main = _directory(data, FIRST_POINTER_AT)
        if entry := main.entry_at.get(Base.Orientation):
            value_format = "H" if _number(data, "H", entry + TYPE_AT) == SHORT_TYPE else "I"
            old_orientation = _number(data, value_format, entry + VALUE_AT)
            struct.pack_into(_byte_order(data) + value_format, data, entry + VALUE_AT, new_orientation)
        struct.pack_into("I", data, main.next_pointer_at, 0)  # the next directory is the preview's
        if _swaps_axes(old_orientation) != _swaps_axes(new_orientation) and IFD.Exif in main.entry_at:
            _swap_width_and_height(data, _directory(data, main.entry_at[IFD.Exif] + VALUE_AT))
    return PREFIX + data, old_orientation


def _swaps_axes(orientation: int) -> bool:
    return 5 <= orientation <= 8


def _swap_width_and_height(data: bytearray, directory: Directory) -> None:
    """Exchange the two entries, apart from their tags."""
    width_at = directory.entry_at.get(Base.ExifImageWidth)
    height_at = directory.entry_at.get(Base.ExifImageHeight)
    if width_at and height_at:
        width = slice(width_at + TYPE_AT, width_at + ENTRY_SIZE)
        height = slice(height_at + TYPE_AT, height_at + ENTRY_SIZE)
        data[width], data[height] = data[height], data[width]


def _directory(data: bytearray, pointer_at: int) -> Directory:
    """Read the directory that the pointer at this offset leads to."""
    start = _number(data, "I", pointer_at)
    first_entry = start + ENTRY_COUNT_SIZE
    end = first_entry + ENTRY_SIZE * _number(data, "H", start)
    entry_at = {_number(data, "H", offset): offset for offset in range(first_entry, end, ENTRY_SIZE)}
    return Directory(entry_at, next_pointer_at=end)


def _number(data: bytearray, struct_format: str, offset: int) -> int:
    return struct.unpack_from(_byte_order(data) + struct_format, data, offset)[0]


def _byte_order(data: bytearray) -> str:
    return "<" if data.startswith(b"II") else ">"
