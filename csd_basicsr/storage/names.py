"""Names as file systems and people treat them."""

import os
import unicodedata
import zlib
from pathlib import PurePath

JUNK = ".", "__MACOSX"  # how hidden files and folders start
NOT_INSIDE = "names a folder, so it cannot be empty or absolute, or hold '..'"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents decomposed


def stays_inside(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def short_name(name: str) -> str:
    """To name a file's helpers by, since its own name may be as long as names get."""
    return f"{name[:40]}.{zlib.crc32(os.fsencode(name)):x}"
