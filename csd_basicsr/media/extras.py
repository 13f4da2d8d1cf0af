"""The large libraries that only some users need."""

from importlib import import_module
from typing import Any

from csd_basicsr.errors import CSDError


def require(module: str, purpose: str, packages: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise CSDError(f"{purpose} needs a library that is not installed; run: pip install {packages}") from error
