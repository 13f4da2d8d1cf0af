"""Context-sensitive decomposition for BasicSR. Importing this loads neither torch nor BasicSR."""

from typing import TYPE_CHECKING, Any

from csd_basicsr import plugin
from csd_basicsr.errors import CSDError

if TYPE_CHECKING:
    from csd_basicsr.networks.loading import load_network

__all__ = ["CSDError", "load_network"]
__version__ = "0.1.0"

plugin.install()


def __getattr__(name: str) -> Any:
    if name == "load_network":
        from csd_basicsr.networks.loading import load_network

        return load_network
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
