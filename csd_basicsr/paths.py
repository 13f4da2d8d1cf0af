"""Paths as users type them."""

import errno
import os
from pathlib import Path

from csd_basicsr.errors import CSDError


def user_path(text: str | os.PathLike[str]) -> Path:
    """Return the path with `~` expanded, and refuse a link that leads back to itself."""
    # Path.expanduser would raise a RuntimeError for a file called `~tmp`.
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise CSDError(f"{path} is a link that leads round in a circle.") from error
    return path
