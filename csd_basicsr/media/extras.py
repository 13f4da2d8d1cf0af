"""The large libraries that only some users need."""

from importlib import import_module
from types import ModuleType

from csd_basicsr.errors import CSDError


def require(module: str, purpose: str, packages: str) -> ModuleType:
    """Import an optional library. If it is missing, say that `purpose` needs it, and which `packages` to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise CSDError(f"{purpose} needs a library that is not installed; run: pip install {packages}") from error
