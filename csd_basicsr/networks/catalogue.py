"""Our generators by name. Importing this loads no torch."""

from importlib import import_module
from typing import Any

from csd_basicsr.errors import CSDError

GENERATORS = {  # with the module of each
    "CSDNet": "networks.csd",
    "CSDGAN": "networks.csd",
    "LiteCSDNet": "networks.csd",
    "SLiteCSDNet": "networks.csd",
    "FastCSDNet": "networks.fast",
    "CSDChain": "foreign.chain",
}


def network_class(name: str) -> Any:
    """BasicSR takes seconds to import, so it is asked only for networks that are not ours."""
    if name in GENERATORS:
        return getattr(import_module(f"csd_basicsr.{GENERATORS[name]}"), name)
    try:
        return import_module("basicsr.utils.registry").ARCH_REGISTRY.get(name)
    except KeyError as error:
        raise CSDError(f"No network called {name} is registered; import the module that defines it first.") from error


def build_network(options: dict[str, Any]) -> Any:
    return network_class(options["type"])(**{key: value for key, value in options.items() if key != "type"})


def found_from(weights: str) -> dict[str, Any]:
    """The options for whichever network a file holds."""
    return {"type": "CSDChain", "stages": [{"weights": weights}]}
