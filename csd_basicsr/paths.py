"""Paths as users type them."""

import errno
import os
from pathlib import Path

from csd_basicsr.errors import CSDError


def user_path(text: str | os.PathLike[str]) -> Path:
    """With `~` expanded. pathlib would raise a RuntimeError for a file called `~tmp`, and later for a loop."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise CSDError(f"{path} is a link that leads round in a circle.") from error
    return path
