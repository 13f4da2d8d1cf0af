"""Our generators by name. Importing this loads no torch."""

from importlib import import_module
from typing import Any

from csd_basicsr.errors import CSDError

GENERATORS = {  # the module of each, which is imported only once it is asked for
    "CSDNet": "networks.csd",
    "CSDGAN": "networks.csd",
    "LiteCSDNet": "networks.csd",
    "SLiteCSDNet": "networks.csd",
    "FastCSDNet": "networks.fast",
    "CSDChain": "foreign.chain",
}


def network_class(name: str) -> Any:
    """Return the class of one of our generators, or else whatever BasicSR's registry holds under that name."""
    if name in GENERATORS:
        return getattr(import_module(f"csd_basicsr.{GENERATORS[name]}"), name)
    registry = import_module("basicsr.utils.registry").ARCH_REGISTRY  # only now, since BasicSR takes seconds to import
    try:
        return registry.get(name)
    except KeyError as error:
        raise CSDError(f"No network called {name} is registered; import the module that defines it first.") from error


def build_network(options: dict[str, Any]) -> Any:
    """Build a network from its `type` and its arguments, as they stand under `network_g`."""
    arguments = {key: value for key, value in options.items() if key != "type"}
    return network_class(options["type"])(**arguments)


def options_to_load(weights: str) -> dict[str, Any]:
    """Return the options that build whichever network a file holds: a chain whose only stage is that file."""
    return {"type": "CSDChain", "stages": [{"weights": weights}]}
