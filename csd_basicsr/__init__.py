"""Context-sensitive decomposition for BasicSR. Importing this loads neither torch nor BasicSR."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from csd_basicsr import plugin
from csd_basicsr.errors import CSDError

if TYPE_CHECKING:
    from csd_basicsr.inference.enhancer import Enhancer
    from csd_basicsr.loading import load_network

__all__ = ["CSDError", "Enhancer", "load_network"]
__version__ = "0.11.0"

plugin.install()


def __getattr__(name: str) -> Any:
    if module := {"Enhancer": "inference.enhancer", "load_network": "loading"}.get(name):
        return getattr(import_module(f"csd_basicsr.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
