"""Learning from a registered class which keys it takes, so that no list of them is kept by hand."""

import ast
import inspect
import sys
from functools import cache
from inspect import Parameter
from typing import Any

from csd_basicsr.networks.chain import OUR_GENERATORS

FOUNDATIONS = frozenset({"torch", *sys.stdlib_module_names})


@cache
def words_in_source(component: Any, skipping: tuple[str, ...] = ()) -> frozenset[str]:
    """The one-word strings in the modules of a class and its bases. Models and data sets name their keys so."""
    modules = {owner.__module__ for owner in getattr(component, "__mro__", [component])}
    read = (sys.modules[name] for name in modules if name.split(".")[0] not in FOUNDATIONS.union(skipping))
    nodes = (node for module in read for node in ast.walk(ast.parse(inspect.getsource(module))))
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return frozenset(value for value in constants if isinstance(value, str) and value.isidentifier())


def keyword_parameters(component: Any) -> tuple[dict[str, Parameter], bool]:
    """The arguments that can be given by name, and whether `**kwargs` takes others too."""
    has_settings = component in OUR_GENERATORS.values() and hasattr(component, "defaults")
    parameters = inspect.signature(type(component.defaults) if has_settings else component).parameters
    named = {name: p for name, p in parameters.items() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    return named, any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
