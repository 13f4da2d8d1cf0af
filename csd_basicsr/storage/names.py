"""Names as file systems and people treat them."""

import os
import unicodedata
import zlib
from pathlib import PurePath

JUNK = (".", "__MACOSX")  # how hidden files and folders start
NOT_INSIDE = "names a folder, so it cannot be empty or absolute, or hold '..'"  # see `stays_inside`
KEPT_CHARACTERS = 40  # of a name, in its `short_name`


def folded(name: str) -> str:
    """Return a name in a form that ignores letter case and the encoding of accents, as some file systems do."""
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents decomposed


def stays_inside(name: str) -> bool:
    """Say whether a name, joined to a folder, leads to something inside that folder."""
    path = PurePath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def short_name(name: str) -> str:
    """Return the start of a name and its checksum. Locks and records go by this, since a full name may be too long."""
    return f"{name[:KEPT_CHARACTERS]}.{zlib.crc32(os.fsencode(name)):x}"
